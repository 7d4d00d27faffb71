import FerryHome
import NearbyPlatform

/// Lets one transfer through, for `--once` and `--stdout`. Others wait, and try again after the command has gone.
final class SingleTurn: Sendable {
  private let holder: Watched<TrackedTransfer?> = Watched(nil)

  func take(_ transfer: TrackedTransfer) async throws {
    try await holder.claim { holder in
      guard holder == nil || holder === transfer else { return false }
      holder = transfer
      return true
    }
  }

  /// For a transfer that broke off and may never come back.
  func releaseUnlessEnded(_ transfer: TrackedTransfer) {
    if transfer.state.value.ending?.outcome == nil { holder.update { if $0 === transfer { $0 = nil } } }
  }

  /// Waits until a transfer has ended in its turn.
  func outcome() async throws -> HistoryRecord.Outcome {
    while true {
      let transfer: TrackedTransfer = try await holder.first { $0 }
      try await race(
        { try await transfer.state.wait(until: \.isOver) },
        { try await self.holder.wait { $0 !== transfer } })
      if holder.value === transfer, let outcome = transfer.state.value.ending?.outcome { return outcome }
      releaseUnlessEnded(transfer)
    }
  }
}
