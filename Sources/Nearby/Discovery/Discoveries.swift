import NearbyPlatform

/// The comings and goings of nearby devices: one entry for each ID, and never the node's own.
///
/// Each loop over it starts with `found` for the devices already known, and ends when its task is cancelled or
/// the node stops. It throws `.discovery` if browsing cannot start. A slow reader skips states that have passed.
public struct Discoveries: AsyncSequence, Sendable {
  let core: NodeCore

  /// Browsing lasts as long as an iterator does.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let core: NodeCore
    fileprivate var browsing: Browsing?
    fileprivate var told: [PeerID: DiscoveredPeer] = [:]

    /// Waits for the next change.
    public mutating func next() async throws -> DiscoveryEvent? {
      guard !Task.isCancelled, !core.loop.locked({ core.isClosed }) else { return nil }
      if browsing == nil { browsing = try await Browsing(core) }
      let browser: PeerBrowser = core.discovery.browser
      return try? await core.loop.wait(on: browser.changes) { () -> DiscoveryEvent? in
        if core.isClosed { throw NearbyError.nodeClosed }
        return nextDifference(from: browser.peers)
      }
    }

    private mutating func nextDifference(from peers: [PeerID: DiscoveredPeer]) -> DiscoveryEvent? {
      if let (id, gone) = told.first(where: { peers[$0.key] == nil }) {
        told[id] = nil
        return .lost(gone)
      }
      guard let (id, changed) = peers.first(where: { told[$0.key] != $0.value }) else { return nil }
      return told.updateValue(changed, forKey: id) == nil ? .found(changed) : .updated(changed)
    }
  }

  /// Starts a new loop.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(core: core) }
}

/// Keeps the node browsing for as long as it exists.
final class Browsing: Sendable {
  private let discovery: NodeDiscovery

  init(_ discovery: NodeDiscovery) async throws {
    try await discovery.addBrowser()
    self.discovery = discovery
  }

  /// For the application, which is told of a mistyped interface.
  convenience init(_ core: NodeCore) async throws {
    try core.interfaces.checkPresent()
    try await self.init(core.discovery)
    core.loop.locked { core.watchNetwork() }
  }

  deinit { Task { [discovery] in await discovery.removeBrowser() } }
}
