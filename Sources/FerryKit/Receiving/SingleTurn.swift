import FerryHome
import NearbyPlatform

/// A gate that lets one transfer through at a time, which `InboxService` uses for `--once` and `--stdout`.
/// Other offers wait at the gate, and their senders retry after the command has exited.
final class SingleTurn: Sendable {
  /// The transfer that has the turn and, once it has started, its attempt.
  private let holder = Watched<(id: TransferID, attempt: Attempt?)?>(nil)

  /// Waits until the transfer `id` has the turn. The caller must then `assign` or `release` it. A
  /// transfer that is offered again over a new connection keeps its turn.
  func take(for id: TransferID) async throws {
    try await holder.claim { holder in
      guard holder == nil || (holder?.id == id && holder?.attempt?.hasOutcome == false) else { return false }
      holder = (id, nil)
      return true
    }
  }

  /// Lets the next offer through, because the offer of transfer `id` ended before its attempt began. Does
  /// nothing if another transfer has the turn, or if an attempt was assigned.
  func release(from id: TransferID) { holder.update { if $0?.id == id, $0?.attempt == nil { $0 = nil } } }

  func assign(to attempt: Attempt) { holder.update { $0?.attempt = attempt } }

  var hasOutcome: Bool { holder.value?.attempt?.hasOutcome == true }

  /// Waits until a transfer that was let through has ended, and returns its outcome. If an attempt stops
  /// without an outcome, the next offer is let through and the wait goes on.
  func outcome() async throws -> HistoryRecord.Outcome {
    while true {
      let attempt: Attempt = try await holder.first { $0?.attempt }
      if let outcome = try await attempt.outcome() { return outcome }
      // The attempt was interrupted and its sender may never retry, so the turn is released.
      holder.update { if $0?.attempt === attempt { $0 = nil } }
    }
  }
}
