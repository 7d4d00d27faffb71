import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources
import NearbyWire

/// Reports which links and fellows are carrying the content of one attempt.
///
/// `Attempt` polls this value from a single task, at each progress interval.
struct CarrierWatch {
  private let log: CarrierLog
  private var active: [Carrier] = []
  private var interfaces: [NetworkInterface] = []

  init(_ log: CarrierLog) { self.log = log }

  /// Notes which links and fellows carry the `moving` transfers, for their status. Reports a detail event for
  /// each fellow that has failed, and one if the carriers have changed and any are left.
  mutating func show(on moving: [TransferID], in registry: TransferRegistry) {
    guard !moving.isEmpty else { return }
    let entries: [CarrierLog.Entry] = log.entries.filter { .now - $0.lastUsed < KitLimits.carrierMemory }
    let previous: [Carrier] = exchange(&active, with: entries.map(\.carrier))
    let hasChanged: Bool = previous != active
    if hasChanged { interfaces = NetworkInterface.all() }
    let carriers: [CarrierStatus] = entries.map { entry in
      CarrierStatus(
        peer: registry.store.device(entry.carrier.device),
        interface: entry.carrier.path?.interface(among: interfaces).map(printable),
        address: entry.carrier.path?.host, bytes: entry.bytes, isOnward: entry.carrier.isOnward,
        route: entry.carrier.path == nil
          ? registry.parts.withLock { $0.routes[DeviceID(entry.carrier.device.id)] } : nil)
    }
    let first: TransferStatus? = registry.update { table in
      let rows: [TransferRow] = moving.compactMap { table.rows[$0] }
      for row in rows { row.carriers = carriers.isEmpty ? nil : carriers }
      return rows.first.map(table.status)
    }
    let faults: [CarrierLog.Fault] = log.takeFaults()
    guard hasChanged || !faults.isEmpty, let status = first else { return }
    let subject: String =
      "\"\(status.name)\"" + (status.direction == .outgoing ? " to \(status.peer.label)" : "")
    for (fellow, fault) in faults {
      registry.report(
        .detail("\(subject) does without \(registry.store.device(fellow).label), which \(fault.explanation)"))
    }
    guard hasChanged, !carriers.isEmpty else { return }
    registry.report(.detail("\(subject) is carried by \(carriers.map(\.label).joined(separator: ", "))"))
  }
}

extension RelayFault {
  fileprivate var explanation: String {
    switch self {
    case .lost: "is out of reach"
    case .lacking: "does not hold the next part"
    case .wrong: "gave bytes that are not the sender's"
    }
  }
}
