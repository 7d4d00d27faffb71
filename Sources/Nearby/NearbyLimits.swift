/// The limits and timeouts that a node chooses by itself. Changing one does not change the protocol. The
/// limits that both ends must share are in `SessionLimits`.
enum NearbyLimits {
  /// The time that a peer has, once connected, to prove its key and, if it dialled, to send its request. It
  /// also limits the dial of one address and one try at reconnecting.
  static let handshakeTime: Duration = .seconds(10)
  /// The time that a closing connection gets to deliver its queued data and its goodbye.
  static let closingTime: Duration = .seconds(3)
  /// The longest time that an incoming invitation waits for the application's answer.
  static let invitationLifetime: Duration = .seconds(3600)

  /// The most incoming connections that have not yet sent a request. The oldest is closed to make room.
  static let strangers: Int = 256
  /// The most requests that wait for an answer. The oldest request of the key with the most is refused to
  /// make room.
  static let pendingRequests: Int = 256
  /// The most memberships and waiting requests for one key, unless the trust policy pins that key.
  static let connectionsPerKey: Int = 128
  /// The most memberships in all of a node's sessions together.
  static let memberships: Int = 1024
  static let sessionMembers: Int = 256
  /// The most connections or datagrams taken from one socket before other sockets get their turn.
  static let batch: Int = 16
  /// How long a listener stops accepting when descriptors have run out and no pending connection can be
  /// closed.
  static let acceptPause: Duration = .milliseconds(200)
  /// The number of tries at finding a port that is free for both TCP and UDP.
  static let portAttempts: Int = 32
  /// The bytes written to one connection before other connections get their turn.
  static let writeBudget: Int = 512 << 10
  /// Small frames are gathered up to this size for one system call.
  static let writeBatch: Int = 64 << 10

  /// The head start that each dialled address gets on the next.
  static let dialStagger: Duration = .milliseconds(250)
  /// The time within which all addresses are dialled. With many addresses, this shortens `dialStagger`.
  static let dialSpread: Duration = .seconds(3)
  /// The most routes that one `Dial` tries.
  static let dialRoutes: Int = 2048
  static let simultaneousDials: Int = 64
  static let hostLookups: Int = 16
  static let firstRedialDelay: Duration = .milliseconds(100)
  static let longestRedialDelay: Duration = .seconds(5)
  /// The number of tries at joining a member that was introduced.
  static let joinAttempts: Int = 3

  /// The timeout for connecting a side channel. It is short because the connection stays on the local
  /// network.
  static let sideDialTime: Duration = .seconds(3)
  /// The most pairs of interfaces that a `LinkFinder` tries.
  static let directLinks: Int = 32
  /// The delay before a `LinkFinder` retries a link that failed or disconnected.
  static let linkRetryDelay: Duration = .seconds(1)
  /// The silence after which `closeConnectionIfSilent` treats a connection as dead.
  static let outlivedSilence: Duration = .milliseconds(750)
  /// The least time that `closeConnectionIfSilent` gives the peer to answer a channel's `close`.
  static let replyTime: Duration = .milliseconds(250)

  /// The most unread events of one session. Beyond this, the oldest event is discarded.
  static let unreadEvents: Int = 4096
  /// The most streams, and the most resource channels, that wait for the application in one session. Further
  /// ones are closed.
  static let unclaimedChannels: Int = 256
  /// The most unread unreliable messages of one session. Further ones are discarded.
  static let unreadDatagrams: Int = 1024
  /// The most bytes of unread messages that a session keeps from members that have left.
  static let departedMessageBytes: Int = 64 << 20
  /// The size of the `StrangerBudget`: the most bytes of unread messages and unclaimed channels from all
  /// strangers.
  static let strangerBytes: Int = 64 << 20
  /// The most disconnected peers that a `Mesh` remembers, so that introductions do not bring them back.
  static let exclusions: Int = 1024

  /// How long a `PeerGroup` keeps the queued messages of a disconnected member. A peer that returns later is
  /// invited anew.
  static let groupReconnectionTime: Duration = .seconds(30)
  static let unreadGroupFailures: Int = 256

  /// The time between checks that a discovered peer's port still accepts connections.
  static let probeInterval: Duration = .seconds(8)
  /// The number of consecutive failed probes after which a discovered peer is reported as lost.
  static let missedProbes: Int = 2
  /// The number of addresses after which a round of probes stops. The next round continues with the other
  /// peers.
  static let probedAddresses: Int = 256

  /// How long a node must have been without connections before pooled memory goes back to the system.
  static let idleTime: Duration = .seconds(2)
}
