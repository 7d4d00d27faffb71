/// The bounds that a node sets by itself. Those that both ends share are in `SessionLimits`.
enum NearbyLimits {
  /// From the first packet until the peer has proved its key and said what it wants.
  static let handshakeTime: Duration = .seconds(10)
  /// For queued data and the goodbye to reach a peer.
  static let partingTime: Duration = .seconds(3)
  /// For the application to answer an invitation whose sender is willing to wait longer.
  static let invitationLifetime: Duration = .seconds(3600)

  /// Incoming connections that have not yet made a request. The oldest makes room for the newest.
  static let strangers: Int = 256
  /// Requests waiting for an answer. The oldest from the busiest key makes room.
  static let pendingRequests: Int = 256
  /// Links and waiting requests of one key, unless the trust policy pins it.
  static let connectionsPerKey: Int = 128
  static let memberships: Int = 1024
  static let sessionMembers: Int = 256
  /// Connections and datagrams taken from one socket before the others get their turn.
  static let batch: Int = 16
  /// How long a listener rests when there are no descriptors and no stranger to take one from.
  static let acceptPause: Duration = .milliseconds(200)
  /// Tries at a port that is free for both TCP and UDP.
  static let portAttempts: Int = 32
  /// Bytes written to one connection before the others get their turn.
  static let writeBudget: Int = 512 << 10
  /// Small frames are gathered up to this size for one system call.
  static let writeBatch: Int = 64 << 10

  /// The head start that each address has on the next, and the time within which all have begun.
  static let dialStagger: Duration = .milliseconds(250)
  static let dialSpread: Duration = .seconds(3)
  static let dialRoutes: Int = 2048
  static let simultaneousDials: Int = 64
  static let hostLookups: Int = 16
  static let firstRedialDelay: Duration = .milliseconds(100)
  static let longestRedialDelay: Duration = .seconds(5)
  static let joinAttempts: Int = 3

  /// For a side channel's connection, which does not leave the local network.
  static let sideDialTime: Duration = .seconds(3)
  /// Pairs of interfaces that are tried for one channel, and the pause before one is tried again.
  static let directLinks: Int = 32
  static let linkRest: Duration = .seconds(1)
  /// A connection that other links have outlived is dead after this much silence, of which `replyTime` must follow
  /// something that it had to answer.
  static let outlivedSilence: Duration = .milliseconds(750)
  static let replyTime: Duration = .milliseconds(250)

  /// Unread items of one session. Beyond these, the oldest event is dropped, a channel is closed and a
  /// datagram is lost.
  static let unreadEvents: Int = 4096
  static let unclaimedChannels: Int = 256
  static let unreadDatagrams: Int = 1024
  /// Unread messages kept from members that have left.
  static let departedMessageBytes: Int = 64 << 20
  /// Unread messages and unclaimed channels of all the members that the application calls strangers.
  static let strangerBytes: Int = 64 << 20
  /// Members kept out of a session, after a disconnection or a refusal.
  static let exclusions: Int = 1024

  /// How long a `PeerGroup` keeps what is queued for a lost member. It invites the peer anew whenever it is back.
  static let groupReconnectionTime: Duration = .seconds(30)
  static let unreadGroupFailures: Int = 256

  /// An advertised peer is lost when its port misses this many checks in a row.
  static let probeInterval: Duration = .seconds(8)
  static let missedProbes: Int = 2
  static let probedAddresses: Int = 256

  /// How long a node must have been without connections before pooled memory goes back to the system.
  static let idleTime: Duration = .seconds(2)
}
