import NearbyPlatform

/// Wakes the owner of a state machine when that machine's next deadline has come.
final class Alarm: Sendable {
  private let time = Watched<ContinuousClock.Instant?>(nil)

  /// Only an earlier time counts. Ringing too soon costs less than starting a timer after every event.
  func set(_ new: ContinuousClock.Instant?) {
    guard let new, time.value.map({ new < $0 }) ?? true else { return }
    time.update { $0 = min($0 ?? new, new) }
  }

  /// Works until cancelled. `ring` must set the alarm again if it needs to.
  func run(_ ring: () -> Void) async throws {
    while true {
      let due: ContinuousClock.Instant = try await time.first { $0 }
      try await race(
        { try await Task.sleep(until: due, tolerance: .zero) }, { try await self.time.wait { $0 != due } })
      guard due <= .now else { continue }
      time.set(nil)
      ring()
    }
  }
}
