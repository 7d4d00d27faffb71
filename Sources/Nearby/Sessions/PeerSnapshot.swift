import NearbyPlatform

/// Who is around and who is in a session, at one moment: what a list of peers shows.
///
/// Each list has one entry for each ID, and is sorted by name.
public struct PeerSnapshot: Hashable, Sendable {
  /// The devices that advertise the service, members or not.
  public let nearby: [DiscoveredPeer]
  /// Those that have yet to answer an invitation, and members whose lost link is being restored.
  public let connecting: [Peer]
  /// The members that are connected.
  public let connected: [Peer]

  /// A snapshot from its parts; by default, of nobody.
  public init(nearby: [DiscoveredPeer] = [], connecting: [Peer] = [], connected: [Peer] = []) {
    self.nearby = nearby
    self.connecting = connecting
    self.connected = connected
  }

  /// Equal when a list on screen would look the same, so a new name counts as a change.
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
    // Of two links to one key, the newer is the one that a message would take.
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
  /// The peers now, and again after each change, until the session closes. A slow reader skips states that have passed.
  ///
  /// Each access makes a new sequence, which takes nothing from `events`. The node browses for as long as one is
  /// being read, and it throws `.discovery` if that cannot start.
  public var snapshots: AsyncThrowingStream<PeerSnapshot, any Error> {
    let reading = Locked<(browsing: Browsing?, told: PeerSnapshot?)>((nil, nil))
    return AsyncThrowingStream { [core, loop] in
      let (known, told): (Browsing?, PeerSnapshot?) = reading.withLock { $0 }
      guard !loop.locked({ core.isClosed }) else { return nil }
      let browsing: Browsing = if let known { known } else { try await Browsing(core.node) }
      let next: PeerSnapshot? = try? await race(
        { try await core.snapshot(otherThan: told, wokenBy: core.membership) },
        { try await core.snapshot(otherThan: told, wokenBy: core.node.discovery.browser.changes) })
      reading.withLock { $0 = (browsing, next) }
      return next
    }
  }
}

extension SessionCore {
  fileprivate func snapshot(otherThan told: PeerSnapshot?, wokenBy list: WaitList) async throws
    -> PeerSnapshot
  {
    try await node.loop.wait(on: list) { () -> PeerSnapshot? in
      if isClosed { throw NearbyError.sessionClosed }
      let now = PeerSnapshot(of: self)
      return now == told ? nil : now
    }
  }
}
