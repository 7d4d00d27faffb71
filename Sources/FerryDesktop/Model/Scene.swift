import FerryHome
import FerryKit

/// Everything that the window shows, at one moment.
struct Scene: Sendable {
  enum Condition: Equatable {
    case starting, running
    case failed(String)
  }

  /// Anyone can announce devices, and each tile costs widgets.
  private static let shownStrangers: Int = 48

  /// One for each running command.
  var overviews: [Overview] = []
  /// Newest first.
  var history: [HistoryEntry] = []
  /// How often the service has stopped by itself.
  var stopCount: Int = 0
  /// Why the service does not run.
  var failure: String?

  var receiver: Overview? { overviews.first { $0.service?.inbox != nil } }
  /// Whether some command receives, and some sends what is queued.
  var isServed: Bool { receiver != nil && overviews.contains { $0.service?.outbox != nil } }

  var condition: Condition {
    isServed ? .running : failure.map(Condition.failed) ?? .starting
  }

  var transfers: [TransferStatus] { overviews.flatMap(\.report.transfers) }
  var offers: [TransferStatus] { transfers.filter { $0.phase == .offered } }
  var visitors: Set<DeviceID> { Set((receiver?.devices ?? []).map(\.device.id).filter(\.isVisitor)) }
  var pairingRequests: [PairingRequest] { receiver?.pairingRequests ?? [] }

  /// Trusted, unpaired, then blocked. A device keeps its place as it comes and goes, so that a drop does not miss.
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

extension String {
  /// The service's messages start in lower case, to follow "ferry: ".
  var asSentence: String { prefix(1).uppercased() + dropFirst() }
}
