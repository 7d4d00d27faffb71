import FerryHome
import FerryKit

/// A snapshot of everything that the windows show. `ServiceSupervisor` publishes a new scene after each
/// change, and the views redraw from it.
struct Scene: Sendable {
  /// Whether the service is starting, is running, or has failed for the given reason.
  enum Condition: Equatable {
    case starting, running
    case failed(String)
  }

  /// The most strangers that get a tile. Anyone on the network can advertise any number of devices, and each
  /// tile needs several widgets.
  private static let shownStrangers: Int = 48

  /// The overview of each running Ferry command, ordered by process ID.
  var overviews: [Overview] = []
  /// The rows of the history, the newest first.
  var history: [HistoryEntry] = []
  /// The number of times that the service has stopped while this program was supervising it.
  var stopCount: Int = 0
  /// The reason why the service could not be started, or nil if nothing has failed.
  var failure: String?

  /// The overview of the command that receives, if one is running.
  var receiver: Overview? { overviews.first { $0.service?.inbox != nil } }
  /// Whether the service is complete: one running command receives, and one sends from the queue.
  var isServed: Bool { receiver != nil && overviews.contains { $0.service?.outbox != nil } }

  var condition: Condition {
    isServed ? .running : failure.map(Condition.failed) ?? .starting
  }

  var transfers: [TransferStatus] { overviews.flatMap(\.report.transfers) }
  var offers: [TransferStatus] { transfers.filter { $0.phase == .offered } }
  var visitors: Set<DeviceID> { Set((receiver?.devices ?? []).map(\.device.id).filter(\.isVisitor)) }
  var pairingRequests: [PairingRequest] { receiver?.pairingRequests ?? [] }

  /// The devices to show as tiles: trusted devices, then strangers, then blocked devices, each sorted by
  /// name. The order ignores whether a device is nearby, so that a tile does not move while the user drags
  /// onto it.
  var devices: [Sighting] {
    let busy = Set<DeviceID>(transfers.filter { $0.phase == .active }.map(\.peer.id))
    let all: [Sighting] = (receiver?.devices ?? [])
      .map {
        Sighting(device: $0.device, addresses: [], isNearby: $0.isNearby || busy.contains($0.device.id))
      }
      .sorted {
        ($0.device.name.lowercased(), $0.device.id.text) < ($1.device.name.lowercased(), $1.device.id.text)
      }
    return all.filter(\.device.isTrusted)
      + all.filter { $0.device.standing == .stranger }.prefix(Self.shownStrangers)
      + all.filter { $0.device.standing == .blocked }
  }
}
