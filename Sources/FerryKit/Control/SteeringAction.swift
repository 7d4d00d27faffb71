import FerryHome

/// The action that a steering command applies to transfers or waiting offers. It is sent to the running
/// commands in `ControlRequest.steer`.
package enum SteeringAction: String, Sendable, Codable {
  case accept, decline, cancel, pause, resume, first
  /// Sends held items again. `ferry resume` falls back to this action for a queue in which nothing is paused.
  case retry

  /// The action's verb in messages such as "there is nothing to pause".
  package var verb: String { self == .first ? "put first" : rawValue }

  /// Returns whether this action can change `transfer` in its current phase.
  func applies(to transfer: TransferStatus) -> Bool {
    // A paused transfer has a `reason` only if the other device paused it.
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

/// The ID and name of a transfer that a steering command has changed.
struct SteeredTransfer: Sendable, Codable {
  let id: String
  let name: String
  var isOutgoing: Bool = false
}

extension SteeredTransfer {
  init(_ record: TransferRecord) {
    self.init(
      id: record.id.description, name: record.item?.description ?? record.name, isOutgoing: record.isOutgoing)
  }
}
