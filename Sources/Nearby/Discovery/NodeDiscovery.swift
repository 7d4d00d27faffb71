import NearbyPlatform
import NearbyWire

/// Keeps each `Discovery` of a node advertising and browsing exactly while the node wants that.
///
/// A discovery may block, so this has its own lock, taken only on blocking threads and never under the loop's.
final class NodeDiscovery: Sendable {
  private struct Wishes {
    var records: [ServiceRecord] = []
    var browsers: Int = 0
    var isSuspended: Bool = false
    var isClosed: Bool = false
  }

  private struct State {
    var wishes = Wishes()
    var isBrowsing: Bool = false
  }

  let browser: PeerBrowser
  private let type: String
  private let discoveries: [any Discovery]
  private let state = Locked<State>(State())
  /// Spares a node that never used discovery from starting a thread to shut it down.
  private let gate = Locked<(wasUsed: Bool, isClosed: Bool)>((false, false))

  init(type: String, discoveries: [any Discovery], browser: PeerBrowser) {
    self.type = type
    self.discoveries = discoveries
    self.browser = browser
  }

  func advertise(_ advertisement: Advertisement, as beacons: [Beacon], port: UInt16) async throws {
    let records: [ServiceRecord] = beacons.map { beacon in
      var record = ServiceRecord(
        instance: beacon.tag?.instanceName ?? Self.instanceName(for: advertisement), type: type, port: port,
        text: beacon.tag?.text ?? advertisement.text)
      record.interface = beacon.interface
      record.hostName = beacon.tag?.hostName
      return record
    }
    try await change { $0.records = records }
  }

  func stopAdvertising() async { try? await change { $0.records = [] } }
  func addBrowser() async throws { try await change { $0.browsers += 1 } }
  func removeBrowser() async { try? await change { $0.browsers -= 1 } }
  func setSuspended(_ isSuspended: Bool) async throws { try await change { $0.isSuspended = isSuspended } }
  func refresh() async {
    await onBlockingThreads {
      state.withLock { _ in
        for discovery in discoveries { discovery.refresh() }
      }
    }
  }

  func shutDown() async {
    let wasUsed: Bool = gate.withLock { gate in
      gate.isClosed = true
      return gate.wasUsed
    }
    guard wasUsed else { return }
    await onBlockingThreads {
      state.withLock { state in
        state.wishes.isClosed = true
        try? fulfil(&state)
      }
    }
    browser.loop.locked { browser.changes.wakeAll() }
  }

  /// Applies `edit`, or leaves everything as it was.
  private func change(_ edit: @Sendable (inout Wishes) -> Void) async throws {
    try gate.withLock { gate in
      if gate.isClosed { throw NearbyError.nodeClosed }
      gate.wasUsed = true
    }
    try await onBlockingThreads {
      try state.withLock { state in
        let before: Wishes = state.wishes
        edit(&state.wishes)
        do {
          try fulfil(&state)
        } catch {
          state.wishes = before
          try? fulfil(&state)
          throw NearbyError(.discovery, "\(error)")
        }
      }
    }
  }

  private func fulfil(_ state: inout State) throws {
    let isActive: Bool = !state.wishes.isSuspended && !state.wishes.isClosed
    let records: [ServiceRecord] = isActive ? state.wishes.records : []
    let browses: Bool = isActive && state.wishes.browsers > 0
    for discovery in discoveries { try discovery.advertise(records) }
    guard browses != state.isBrowsing else { return }
    state.isBrowsing = browses
    if !browses { for discovery in discoveries { discovery.stopBrowsing() } }
    let round: Int = browser.loop.locked { browser.reset() }
    guard browses else { return }
    for (number, discovery) in discoveries.enumerated() {
      try discovery.startBrowsing(type: type) { [browser] event in
        browser.loop.locked { browser.handle(event, from: number, round: round) }
      }
    }
  }

  /// The display name and the start of the ID, so that devices with one name seldom collide.
  private static func instanceName(for advertisement: Advertisement) -> String {
    let suffix: String = " (\(PeerID(bytes: advertisement.id)?.short ?? ""))"
    var name: String = printable(advertisement.name)
    while name.utf8.count + suffix.utf8.count > SessionLimits.nameBytes { name.unicodeScalars.removeLast() }
    return name + suffix
  }
}
