import NearbyPlatform

/// The nearby devices and a session's members at one moment, for showing a list of peers.
///
/// `Session.snapshots` delivers them. Each list has one entry for each ID, and is sorted by name.
public struct PeerSnapshot: Hashable, Sendable {
  /// The devices that advertise the service, whether or not they are members.
  public let nearby: [DiscoveredPeer]
  /// The peers that have yet to answer an invitation, and the members whose lost connection is being
  /// restored.
  public let connecting: [Peer]
  /// The session's members that have a connection now. A member that is reconnecting is in `connecting`
  /// instead.
  public let connected: [Peer]

  /// Creates a snapshot, which is empty by default.
  public init(nearby: [DiscoveredPeer] = [], connecting: [Peer] = [], connected: [Peer] = []) {
    self.nearby = nearby
    self.connecting = connecting
    self.connected = connected
  }

  /// Two snapshots are equal when their lists and all names in them are equal, so a new name counts as a
  /// change.
  public static func == (left: PeerSnapshot, right: PeerSnapshot) -> Bool {
    left.nearby == right.nearby && left.connecting == right.connecting && left.connected == right.connected
      && left.memberNames == right.memberNames
  }

  private var memberNames: [String] { (connecting + connected).map(\.name) }

  fileprivate init(of session: SessionCore) {
    var listed: Set<PeerID> = []
    func list(_ peers: [Peer]) -> [Peer] {
      peers.filter { listed.insert($0.id).inserted }.sorted(by: Self.precedes)
    }
    let invited: [Peer] = session.requests.filter(\.isAnnounced).compactMap(\.greeting).map {
      Peer($0, session: nil)
    }
    // Of two memberships with one key, the newer is listed, since a message would go to it.
    let memberships: [Membership] = session.memberships.reversed()
    connected = list(memberships.filter { $0.connection != nil }.map(\.peer))
    connecting = list(memberships.map(\.peer) + invited)
    nearby = session.node.discovery.browser.peers.values.sorted { Self.precedes($0.peer, $1.peer) }
  }

  private static func precedes(_ left: Peer, _ right: Peer) -> Bool {
    (left.name, left.id) < (right.name, right.id)
  }
}

extension Session {
  /// A sequence of the current peers and then of each change. A slow reader skips intermediate states.
  ///
  /// Each access makes a new sequence, which does not consume `events`. It ends when the session closes or
  /// the reading task is cancelled. The node browses while a sequence is being read, and the sequence throws
  /// `.discovery` if browsing cannot start.
  public var snapshots: AsyncThrowingStream<PeerSnapshot, any Error> {
    let reading = Locked<(browsing: Browsing?, previous: PeerSnapshot?)>((nil, nil))
    return AsyncThrowingStream { [core, loop] in
      let (known, previous): (Browsing?, PeerSnapshot?) = reading.withLock { $0 }
      guard !loop.locked({ core.isClosed }) else { return nil }
      let browsing: Browsing = if let known { known } else { try await Browsing(core.node) }
      let next: PeerSnapshot? = try? await race(
        { try await core.snapshot(otherThan: previous, wokenBy: core.membership) },
        { try await core.snapshot(otherThan: previous, wokenBy: core.node.discovery.browser.changes) })
      reading.withLock { $0 = (browsing, next) }
      return next
    }
  }
}

extension SessionCore {
  /// Waits until the session's snapshot differs from `previous`, checking each time that `list` is woken.
  fileprivate func snapshot(otherThan previous: PeerSnapshot?, wokenBy list: WaitList) async throws
    -> PeerSnapshot
  {
    try await node.loop.wait(on: list) { () -> PeerSnapshot? in
      if isClosed { throw NearbyError.sessionClosed }
      let now = PeerSnapshot(of: self)
      return now == previous ? nil : now
    }
  }
}
