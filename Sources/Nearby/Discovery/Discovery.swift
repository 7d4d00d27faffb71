import NearbyPlatform
import NearbyWire

/// Runs DNS-SD while the node advertises or browses, and not otherwise.
///
/// Avahi may block, so this has its own lock, taken only on blocking threads and never under the loop's.
final class Discovery: Sendable {
  private struct Wishes {
    var records: [ServiceRecord] = []
    var browsers: Int = 0
    var isSuspended: Bool = false
    var isClosed: Bool = false
  }

  private struct State {
    var wishes = Wishes()
    var service: ServiceDiscovery?
    var published: [(record: ServiceRecord, publication: ServiceDiscovery.Publication)] = []
    var browse: ServiceDiscovery.Browse?
  }

  let browser: PeerBrowser
  private let type: String
  private let interfaces: [String]
  private let memory: MemoryDirectory?
  private let state = Locked<State>(State())
  /// Spares a node that never used discovery from starting a thread to shut it down.
  private let gate = Locked<(wasUsed: Bool, isClosed: Bool)>((false, false))

  init(type: String, interfaces: [String], memory: MemoryDirectory?, browser: PeerBrowser) {
    self.type = type
    self.interfaces = interfaces
    self.memory = memory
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
  func refresh() async { await onBlockingThreads { state.withLock { $0.service?.refresh() } } }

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
    if let memory { return memory.update(browser, type: type, record: records.last, browses: browses) }
    state.published.removeAll { old, publication in
      if records.contains(where: old.isSameService) { return false }
      publication.withdraw()
      return true
    }
    if !browses, let browse = state.browse.take() {
      browse.stop()
      browser.loop.locked { _ = browser.reset() }
    }
    guard !records.isEmpty || browses else {
      state.service.take()?.shutDown()
      return
    }
    let service: ServiceDiscovery = try state.service ?? ServiceDiscovery(interfaces: interfaces)
    state.service = service
    for record in records {
      if let index = state.published.firstIndex(where: { $0.record.isSameService(as: record) }) {
        if state.published[index].record != record {
          try state.published[index].publication.update(text: record.text)
        }
        state.published[index].record = record
      } else {
        state.published.append((record, try service.publish(record)))
      }
    }
    guard browses, state.browse == nil else { return }
    let round: Int = browser.loop.locked { browser.reset() }
    state.browse = try service.browse(type: type) { [browser] event in
      browser.loop.locked { browser.handle(event, round: round) }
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

extension ServiceRecord {
  /// Whether the two differ in their text at most, which can change without a goodbye.
  fileprivate func isSameService(as other: ServiceRecord) -> Bool {
    instance == other.instance && port == other.port && interface == other.interface
  }
}
