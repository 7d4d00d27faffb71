import NearbyPlatform
import NearbyWire

/// Gives a channel a companion over each other link that both nodes are directly on, as links come and go.
///
/// Both ends of the channel run one. The node that dialled the session dials these too, since only the other is
/// known to listen, and to be let through its firewall.
package final class LinkFinder: Sendable {
  private let side: SideChannels
  private let first: Channel
  private let isDialer: Bool
  /// The links that have a connection, or are being dialled, or are resting after that.
  private let taken = Locked<Set<DirectLink>>([])
  private let bell = Bell()

  init(beside first: Channel, isDialer: Bool, through side: SideChannels) {
    self.first = first
    self.isDialer = isDialer
    self.side = side
  }

  package var wantsOnlyBest: Bool { side.node.configuration.usesOnlyBestLink }

  /// Runs until it is cancelled. What it has `found` stays open until `close`.
  ///
  /// The caller carries this side's directions to the peer with `tell`, and puts the peer's in `theirs`.
  package func run(
    hearing theirs: Watched<LinkDirections?>, tell: @escaping @Sendable (LinkDirections) async throws -> Void,
    found: @escaping @Sendable (any RecordChannel) -> Void
  ) async throws {
    let changes: AsyncStream<Void> = side.node.loop.locked(side.node.observeNetwork)
    if !isDialer { side.admit(first.peer.id) }
    try await tell(directions)
    try await withThrowingDiscardingTaskGroup { group in
      group.addTask { [self] in
        for await _ in changes { if isDialer { bell.ring() } else { try await tell(directions) } }
      }
      guard isDialer else {
        while let (_, channel) = await side.next() { found(channel) }
        return
      }
      group.addTask { [bell] in for await _ in theirs.values { bell.ring() } }
      group.addTask { [first, bell] in
        try await first.waitUntilDisconnected()
        bell.ring()
      }
      let _: Never = try await bell.wait {
        guard let directions = theirs.value else { return nil }
        for link in takeFreeLinks(to: directions) {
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
      key: side.key, wantsOnlyBest: wantsOnlyBest, interfaces: interfaces?.filter { !$0.isEmpty } ?? [])
  }

  private func takeFreeLinks(to directions: LinkDirections) -> [DirectLink] {
    let interfaces: [NetworkInterface] = side.node.interfaces.present
    let inUse: DirectLink? = first.path.flatMap { path in
      path.interface(among: interfaces).map { DirectLink(interface: $0, addresses: [path.remote]) }
    }
    let links: [DirectLink] = DirectLink.all(from: interfaces, to: directions.interfaces)
    return taken.withLock { taken in
      links.prefix(NearbyLimits.directLinks).filter { link in
        inUse?.overlaps(link) != true && !taken.contains(where: link.overlaps)
          && taken.count < NearbyLimits.directLinks && taken.insert(link).inserted
      }
    }
  }

  /// Keeps a link taken for as long as it works, and a while more.
  private func use(_ link: DirectLink, key: UInt64, _ found: (any RecordChannel) -> Void) async {
    let endpoints: [Endpoint] = link.addresses.map { Endpoint(ip: $0.ip, port: $0.port) }
    if let (_, channel) = try? await side.open(
      to: first.peer.id, at: endpoints, key: key, through: link.interface)
    {
      found(channel)
      try? await (channel as? Channel)?.waitUntilDisconnected()
    }
    try? await Task.sleep(for: NearbyLimits.linkRest)
    taken.withLock { _ = $0.remove(link) }
    bell.ring()
  }
}
