import NearbyPlatform

/// The sequence of changes among nearby devices, which `Node.browse` returns. Each ID counts as one device,
/// and the node's own ID never appears.
///
/// Each loop starts with `found` for the devices already known, and ends when its task is cancelled or the
/// node stops. A slow reader gets the latest state of a device and skips the states in between.
public struct Discoveries: AsyncSequence, Sendable {
  let core: NodeCore

  /// An iterator over discovery events. The node browses from the first `next` until the iterator is
  /// released.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let core: NodeCore
    fileprivate var browsing: Browsing?
    fileprivate var reported: [PeerID: DiscoveredPeer] = [:]

    /// Waits for the next change. Returns nil once the task is cancelled or the node has stopped.
    ///
    /// Throws `.discovery` if browsing cannot start, and `.invalidArgument` if a configured interface is
    /// missing.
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
      if let (id, gone) = reported.first(where: { peers[$0.key] == nil }) {
        reported[id] = nil
        return .lost(gone)
      }
      guard let (id, changed) = peers.first(where: { reported[$0.key] != $0.value }) else { return nil }
      return reported.updateValue(changed, forKey: id) == nil ? .found(changed) : .updated(changed)
    }
  }

  /// Returns a new iterator, which starts by reporting the devices already known.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(core: core) }
}

/// A token that keeps a node browsing for as long as the token exists. Discovery iterators, snapshot
/// sequences and reconnecting memberships each hold one.
final class Browsing: Sendable {
  private let discovery: NodeDiscovery

  init(_ discovery: NodeDiscovery) async throws {
    try await discovery.addBrowser()
    self.discovery = discovery
  }

  /// Starts browsing at the application's request. Throws `.invalidArgument` if a configured interface is
  /// missing, so that a mistyped name is reported.
  convenience init(_ core: NodeCore) async throws {
    try core.interfaces.checkPresent()
    try await self.init(core.discovery)
    core.loop.locked { core.watchNetwork() }
  }

  deinit { Task { [discovery] in await discovery.removeBrowser() } }
}
