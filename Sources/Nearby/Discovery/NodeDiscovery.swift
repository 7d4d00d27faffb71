import NearbyPlatform
import NearbyWire

/// Starts and stops advertising and browsing on all of a node's `Discovery` objects, and passes their results
/// to the `PeerBrowser`.
///
/// `NodeCore` owns it. A discovery may block, so this class has its own lock, which is taken only on blocking
/// threads and never under the loop's lock.
final class NodeDiscovery: Sendable {
  private struct DesiredState {
    var records: [ServiceRecord] = []
    /// The number of `Browsing` tokens that exist.
    var browsers: Int = 0
    var isSuspended: Bool = false
    var isClosed: Bool = false
  }

  private struct State {
    var desired = DesiredState()
    var isBrowsing: Bool = false
  }

  let browser: PeerBrowser
  private let type: String
  /// The discovery for IP networks, followed by those of the media.
  private let discoveries: [any Discovery]
  private let state = Locked<State>(State())
  /// Whether discovery was ever used, and whether it has stopped. With these, a node that never used
  /// discovery can stop without starting a blocking thread.
  private let usage = Locked<(wasUsed: Bool, isClosed: Bool)>((false, false))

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

  func stop() async {
    let wasUsed: Bool = usage.withLock { usage in
      usage.isClosed = true
      return usage.wasUsed
    }
    guard wasUsed else { return }
    await onBlockingThreads {
      state.withLock { state in
        state.desired.isClosed = true
        try? reconcile(&state)
      }
    }
    browser.loop.locked { browser.changes.wakeAll() }
  }

  /// Edits the desired state and applies it. If that fails, it restores the previous state and throws
  /// `.discovery`.
  private func change(_ edit: @Sendable (inout DesiredState) -> Void) async throws {
    try usage.withLock { usage in
      if usage.isClosed { throw NearbyError.nodeClosed }
      usage.wasUsed = true
    }
    try await onBlockingThreads {
      try state.withLock { state in
        let before: DesiredState = state.desired
        edit(&state.desired)
        do {
          try reconcile(&state)
        } catch {
          state.desired = before
          try? reconcile(&state)
          throw NearbyError(.discovery, "\(error)")
        }
      }
    }
  }

  /// Makes every discovery advertise and browse as `state.desired` requires.
  private func reconcile(_ state: inout State) throws {
    let isActive: Bool = !state.desired.isSuspended && !state.desired.isClosed
    let records: [ServiceRecord] = isActive ? state.desired.records : []
    let browses: Bool = isActive && state.desired.browsers > 0
    for (number, discovery) in discoveries.enumerated() {
      let isOnMedium: Bool = number > 0
      try discovery.advertise(
        records.filter { $0.interface == nil || ($0.interface == Beacon.media) == isOnMedium })
    }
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

  /// Returns the DNS-SD instance name: the display name and the start of the ID, so that devices with the
  /// same name seldom collide.
  private static func instanceName(for advertisement: Advertisement) -> String {
    let suffix: String = " (\(PeerID(bytes: advertisement.id)?.short ?? ""))"
    var name: String = printable(advertisement.name)
    while name.utf8.count + suffix.utf8.count > SessionLimits.nameBytes { name.unicodeScalars.removeLast() }
    return name + suffix
  }
}
