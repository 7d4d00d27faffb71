import FerryHome
import NearbyPlatform

/// Lets one transfer through, for `--once` and `--stdout`. Others wait, and try again after the command has gone.
final class SingleTurn: Sendable {
  private let holder = Watched<(id: TransferID, attempt: Attempt?)?>(nil)

  /// The caller must then `hand` it to an attempt. A transfer that comes back over a new link keeps its turn.
  func take(for id: TransferID) async throws {
    try await holder.claim { holder in
      guard holder == nil || (holder?.id == id && holder?.attempt?.hasOutcome == false) else { return false }
      holder = (id, nil)
      return true
    }
  }

  func hand(to attempt: Attempt) { holder.update { $0?.attempt = attempt } }

  /// Waits until a transfer has ended in its turn.
  func outcome() async throws -> HistoryRecord.Outcome {
    while true {
      let attempt: Attempt = try await holder.first { $0?.attempt }
      if let outcome = try await attempt.outcome() { return outcome }
      // It broke off, and may never come back.
      holder.update { if $0?.attempt === attempt { $0 = nil } }
    }
  }
}
