import FerryHome

/// What a steering command does. Transfers know it as a `Steering`, and the outbox as a `QueueCommand`.
package enum SteeringAction: String, Sendable, Codable {
  case accept, decline, cancel, pause, resume, first

  init(_ steering: Steering) {
    self =
      switch steering {
      case .accept: .accept
      case .decline: .decline
      case .cancel: .cancel
      case .pause: .pause
      case .resume: .resume
      }
  }

  /// For "there is nothing to …".
  package var verb: String { self == .first ? "put first" : rawValue }
  var steering: Steering? { Steering(rawValue: rawValue) }
  var queueCommand: QueueCommand? { QueueCommand(rawValue: rawValue) }

  func applies(to transfer: TransferStatus) -> Bool {
    steering?.applies(to: transfer) ?? (transfer.direction == .outgoing)
  }

  func applies(to item: BacklogItem) -> Bool {
    switch self {
    case .accept, .decline: false
    case .cancel, .first: item.state == .waiting
    case .pause: item.state == .waiting && !item.isPaused
    case .resume: item.state == .held || item.isPaused
    }
  }
}
