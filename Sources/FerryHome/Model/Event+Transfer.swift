extension Event {
  /// The transfer that this event leaves in progress.
  package var runningTransfer: TransferStatus? {
    switch self {
    case .started(let transfer), .progress(let transfer), .waiting(let transfer), .paused(let transfer),
      .resumed(let transfer):
      transfer
    default: nil
    }
  }

  package var endedTransfer: TransferStatus? {
    switch self {
    case .delivered(let transfer, _, _), .received(let transfer, _, _), .declined(let transfer, _),
      .cancelled(let transfer, _), .failed(let transfer?, _), .interrupted(let transfer):
      transfer
    default: nil
    }
  }

  /// Whether a later event will say all that this one does.
  package var isProgress: Bool {
    switch self {
    case .progress: true
    case .queue(let queue): queue.phase == .active && !queue.isDone
    default: false
    }
  }

  package var leadsToQuestion: Bool {
    switch self {
    case .offer(let transfer): transfer.phase == .offered
    case .pairingCode: true
    default: false
    }
  }
}
