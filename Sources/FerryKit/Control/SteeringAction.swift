import FerryHome

/// What a steering command does.
package enum SteeringAction: String, Sendable, Codable {
  case accept, decline, cancel, pause, resume, first
  /// What `resume` means for a queue in which nothing is paused: its held items go again.
  case retry

  /// For "there is nothing to …".
  package var verb: String { self == .first ? "put first" : rawValue }

  func applies(to transfer: TransferStatus) -> Bool {
    // A pause with a reason is the other device's.
    let isPausedHere: Bool = transfer.phase == .paused && transfer.reason == nil
    return switch self {
    case .accept, .decline: transfer.phase == .offered
    case .cancel: true
    case .pause: transfer.phase != .offered && !isPausedHere
    case .resume: isPausedHere
    case .first: transfer.direction == .outgoing
    case .retry: false
    }
  }

  func applies(to item: BacklogItem) -> Bool {
    switch self {
    case .accept, .decline: false
    case .cancel, .first: item.state == .waiting && !item.id.isEmpty
    case .pause: item.state == .waiting && !item.id.isEmpty && !item.isPaused
    case .resume: item.state == .held || item.isPaused
    case .retry: item.state == .held
    }
  }
}

/// A transfer that a steering command has changed.
struct Steered: Sendable, Codable {
  let id: String
  let name: String
  var isOutgoing: Bool = false
}

extension Steered {
  init(_ record: TransferRecord) {
    self.init(
      id: record.id.description, name: record.item?.description ?? record.name, isOutgoing: record.isOutgoing)
  }
}
