import FerryHome
import FerryKit

extension Event {
  /// The transfer that this event leaves in progress.
  var runningTransfer: TransferStatus? {
    switch self {
    case .started(let transfer), .progress(let transfer), .waiting(let transfer), .paused(let transfer),
      .resumed(let transfer):
      transfer
    default: nil
    }
  }

  var leadsToQuestion: Bool {
    switch self {
    case .offer(let transfer): transfer.phase == .offered
    case .pairingCode: true
    default: false
    }
  }

  var endedTransfer: TransferStatus? {
    switch self {
    case .delivered(let transfer, _, _), .received(let transfer, _, _), .declined(let transfer, _),
      .cancelled(let transfer, _), .failed(let transfer?, _), .interrupted(let transfer):
      transfer
    default: nil
    }
  }
}
