import NearbyPlatform

/// The `Discovery` for IP networks, which uses DNS-SD through Avahi.
///
/// Every node that is not on a `MemoryNetwork` has one. Avahi runs only while the node advertises or browses.
final class AvahiDiscovery: Discovery {
  private struct State {
    var service: ServiceDiscovery?
    var published: [(record: ServiceRecord, publication: ServiceDiscovery.Publication)] = []
    var browse: ServiceDiscovery.Browse?
  }

  private let interfaces: [String]
  private let state = Locked(State())

  init(interfaces: [String]) { self.interfaces = interfaces }

  func advertise(_ records: [ServiceRecord]) throws {
    try change { state in
      state.published.removeAll { old, publication in
        if records.contains(where: old.isSameService) { return false }
        publication.withdraw()
        return true
      }
      for record in records { try publish(record, in: &state) }
    }
  }

  func startBrowsing(type: String, report: @escaping @Sendable (BrowseEvent) -> Void) throws {
    try change { state in state.browse = try service(in: &state).browse(type: type, report) }
  }

  func stopBrowsing() { change { $0.browse.take()?.stop() } }

  func refresh() { state.withLock { $0.service?.refresh() } }

  private func publish(_ record: ServiceRecord, in state: inout State) throws {
    guard let index = state.published.firstIndex(where: { $0.record.isSameService(as: record) }) else {
      let publication: ServiceDiscovery.Publication = try service(in: &state).publish(record)
      state.published.append((record, publication))
      return
    }
    guard state.published[index].record != record else { return }
    try state.published[index].publication.update(text: record.text)
    state.published[index].record = record
  }

  private func service(in state: inout State) throws -> ServiceDiscovery {
    let service = try state.service ?? ServiceDiscovery(interfaces: interfaces)
    state.service = service
    return service
  }

  /// Runs `edit` under the lock, and then stops Avahi if nothing is published or browsed for.
  private func change(_ edit: (inout State) throws -> Void) rethrows {
    try state.withLock { state in
      defer {
        if state.published.isEmpty, state.browse == nil { state.service.take()?.stop() }
      }
      try edit(&state)
    }
  }
}

extension ServiceRecord {
  /// Returns whether the records have the same name, port and interface. The TXT data of such a record can
  /// change without the service being withdrawn.
  fileprivate func isSameService(as other: ServiceRecord) -> Bool {
    instance == other.instance && port == other.port && interface == other.interface
  }
}
