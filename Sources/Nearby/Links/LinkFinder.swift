import NearbyPlatform
import NearbyWire

/// Opens a side channel to a peer over each direct link besides the one that a given channel uses, and keeps
/// doing so as links appear and disappear. `FurtherConnections` adds side channels on that channel's own link.
///
/// Both ends of a large transfer run a finder. The node that dialled the session also dials the side
/// channels, since only the other node is known to listen and to be reachable through its firewall.
package final class LinkFinder: Sendable {
  private let side: SideChannels
  private let first: Channel
  private let isDialer: Bool
  /// The links that are being dialled, have a connection, or are waiting out `NearbyLimits.linkRetryDelay`.
  private let claimed = Locked<Set<DirectLink>>([])
  private let further: FurtherConnections
  private let bell = Bell()

  init(beside first: Channel, isDialer: Bool, through side: SideChannels) {
    self.first = first
    self.isDialer = isDialer
    self.side = side
    further = FurtherConnections(beside: first)
  }

  /// Whether this node is configured to use only the fastest link.
  package var wantsOnlyBest: Bool { side.node.configuration.usesOnlyBestLink }

  /// Passes each new side channel to `found`, until the task is cancelled. The channels stay open until
  /// `close`.
  ///
  /// The caller carries the `LinkDirections`: `send` must deliver this side's to the peer, and `theirs` must
  /// be updated with the peer's.
  package func run(
    following theirs: Watched<LinkDirections?>,
    send: @escaping @Sendable (LinkDirections) async throws -> Void,
    found: @escaping @Sendable (any RecordChannel) -> Void
  ) async throws {
    let changes: AsyncStream<Void> = side.node.loop.locked(side.node.observeNetwork)
    if !isDialer { side.admit(first.peer.id) }
    try await send(directions)
    try await withThrowingDiscardingTaskGroup { group in
      group.addTask { [self] in
        for await _ in changes {
          if isDialer { bell.ring() } else { try await send(directions) }
        }
      }
      if !wantsOnlyBest { group.addTask { [further] in try await further.measure() } }
      guard isDialer else {
        group.addTask { [self] in
          for await _ in further.wanted.values.dropFirst() { try await send(directions) }
        }
        while let (_, channel) = await side.next() {
          further.note(channel)
          found(channel)
        }
        return
      }
      if !wantsOnlyBest { group.addTask { try await self.dialFurtherConnections(following: theirs, found) } }
      group.addTask { [bell] in for await _ in theirs.values { bell.ring() } }
      group.addTask { [first, bell] in
        try await first.waitUntilDisconnected()
        bell.ring()
      }
      let _: Never = try await bell.wait {
        guard let directions = theirs.value else { return nil }
        for link in claimFreeLinks(to: directions) {
          group.addTask { await self.use(link, key: directions.key, found) }
        }
        return nil
      }
    }
  }

  package func close() { side.close() }

  private var directions: LinkDirections {
    let port: UInt16? = isDialer ? nil : side.node.loop.locked { side.node.ports.listening }
    let interfaces: [[Endpoint]]? = port.map { port in
      side.node.interfaces.present.filter(\.isLocalNetwork).map { interface in
        interface.addresses.map { Endpoint(ip: $0.ip, port: port) }
      }
    }
    return LinkDirections(
      key: side.key, wantsOnlyBest: wantsOnlyBest, interfaces: interfaces?.filter { !$0.isEmpty } ?? [],
      furtherConnections: further.wanted.value)
  }

  private func dialFurtherConnections(
    following theirs: Watched<LinkDirections?>, _ found: @escaping @Sendable (any RecordChannel) -> Void
  ) async throws {
    try await further.dial(following: theirs) { [self] in
      guard let key = theirs.value?.key, let endpoint = first.peerEndpoint, let path = first.path,
        let (_, channel) = try? await side.open(
          to: first.peer.id, at: [endpoint], key: key,
          through: path.remote.needsZone ? path.interface(among: side.node.interfaces.present) : nil)
      else { return nil }
      further.note(channel)
      found(channel)
      return channel
    }
  }

  private func claimFreeLinks(to directions: LinkDirections) -> [DirectLink] {
    let interfaces: [NetworkInterface] = side.node.interfaces.present
    let inUse: DirectLink? = first.path.flatMap { path in
      path.interface(among: interfaces).map { DirectLink(interface: $0, addresses: [path.remote]) }
    }
    let links: [DirectLink] = DirectLink.all(from: interfaces, to: directions.interfaces)
    return claimed.withLock { claimed in
      links.prefix(NearbyLimits.directLinks).filter { link in
        inUse?.overlaps(link) != true && !claimed.contains(where: link.overlaps)
          && claimed.count < NearbyLimits.directLinks && claimed.insert(link).inserted
      }
    }
  }

  /// Opens a side channel over `link`, and waits until its connection ends. After a delay, it frees the link
  /// to be tried again.
  private func use(_ link: DirectLink, key: UInt64, _ found: (any RecordChannel) -> Void) async {
    let endpoints: [Endpoint] = link.addresses.map { Endpoint(ip: $0.ip, port: $0.port) }
    if let (_, channel) = try? await side.open(
      to: first.peer.id, at: endpoints, key: key, through: link.interface)
    {
      found(channel)
      try? await (channel as? Channel)?.waitUntilDisconnected()
    }
    try? await Task.sleep(for: NearbyLimits.linkRetryDelay)
    claimed.withLock { _ = $0.remove(link) }
    bell.ring()
  }
}
