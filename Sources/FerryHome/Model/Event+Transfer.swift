extension Event {
  /// The transfer that this event reports as in progress, waiting or paused. It is nil for other events.
  package var runningTransfer: TransferStatus? {
    switch self {
    case .started(let transfer), .progress(let transfer), .waiting(let transfer), .paused(let transfer),
      .resumed(let transfer):
      transfer
    default: nil
    }
  }

  /// The transfer whose end this event reports. It is nil for other events.
  package var endedTransfer: TransferStatus? {
    switch self {
    case .delivered(let transfer, _, _), .received(let transfer, _, _), .declined(let transfer, _),
      .cancelled(let transfer, _), .failed(let transfer?, _), .interrupted(let transfer):
      transfer
    default: nil
    }
  }

  /// Whether this event only updates progress. A later event supersedes it, so a slow reader can skip it.
  package var isProgress: Bool {
    switch self {
    case .progress: true
    case .queue(let queue): queue.phase == .active && !queue.isDone
    default: false
    }
  }

  /// Whether the user may be asked a question right after this event.
  package var leadsToQuestion: Bool {
    switch self {
    case .offer(let transfer): transfer.phase == .offered
    case .pairingCode: true
    default: false
    }
  }
}
