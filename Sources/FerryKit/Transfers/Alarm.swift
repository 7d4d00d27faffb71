import NearbyPlatform

/// A timer that calls its owner at the earliest deadline that was set.
///
/// `TransferRegistry` and `Outbox` use alarms to drive state machines that read no clock. `set` may be called
/// from any thread, and only one task may call `run`.
final class Alarm: Sendable {
  private let time = Watched<ContinuousClock.Instant?>(nil)

  /// Moves the deadline earlier. Nil and later times are ignored, because firing too early costs less than
  /// restarting a timer after every event.
  func set(_ new: ContinuousClock.Instant?) {
    guard let new else { return }
    if let current = time.value, current <= new { return }
    time.update { $0 = min($0 ?? new, new) }
  }

  /// Calls `fire` at each deadline, until the task is cancelled. Firing clears the deadline, so `fire` must
  /// set the next deadline.
  func run(_ fire: () -> Void) async throws {
    while true {
      let due: ContinuousClock.Instant = try await time.first { $0 }
      try await race(
        { try await Task.sleep(until: due, tolerance: .zero) }, { try await self.time.wait { $0 != due } })
      guard due <= .now else { continue }
      time.set(nil)
      fire()
    }
  }
}
