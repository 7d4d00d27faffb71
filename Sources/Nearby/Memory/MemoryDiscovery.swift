import NearbyPlatform

/// The `Discovery` of one node on a `MemoryNetwork`. All nodes of the network share one `Directory`.
///
/// Reporting an event takes the browsing node's lock while the directory's lock is held. To avoid deadlock,
/// these methods are never called under a node's lock.
final class MemoryDiscovery: Discovery {
  typealias Directory = Locked<[ObjectIdentifier: Entry]>

  /// The record that one node advertises, and the service type that it browses for.
  struct Entry: Sendable {
    var record: ServiceRecord?
    var browse: (type: String, report: @Sendable (BrowseEvent) -> Void)?
  }

  private let directory: Directory
  private var key: ObjectIdentifier { ObjectIdentifier(self) }

  init(in directory: Directory) { self.directory = directory }

  /// Advertises the last of `records`. A memory network has one interface, so one record is enough.
  func advertise(_ records: [ServiceRecord]) {
    change { own, others in
      let old: ServiceRecord? = exchange(&own.record, with: records.last)
      guard own.record != old, let record = own.record ?? old else { return }
      let event: BrowseEvent =
        own.record == nil ? Self.disappearance(of: record) : Self.appearance(of: record)
      for other in others where other.browse?.type == record.type { other.browse?.report(event) }
    }
  }

  func startBrowsing(type: String, report: @escaping @Sendable (BrowseEvent) -> Void) {
    change { own, others in
      own.browse = (type, report)
      for record in others.compactMap(\.record) where record.type == type {
        report(Self.appearance(of: record))
      }
    }
  }

  func stopBrowsing() { change { own, _ in own.browse = nil } }

  private func change(_ edit: (_ own: inout Entry, _ others: [Entry]) -> Void) {
    directory.withLock { entries in
      var own = entries.removeValue(forKey: key) ?? Entry()
      edit(&own, Array(entries.values))
      if own.record != nil || own.browse != nil { entries[key] = own }
    }
  }

  private static func appearance(of record: ServiceRecord) -> BrowseEvent {
    .resolved(ResolvedService(record, at: MemoryPorts.host))
  }

  private static func disappearance(of record: ServiceRecord) -> BrowseEvent {
    .removed(instance: record.instance, interface: 0, isIPv6Transport: false)
  }
}
