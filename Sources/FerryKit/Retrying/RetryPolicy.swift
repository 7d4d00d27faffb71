/// Says whether and when to try again. It has no clock of its own: the time is an argument.
package struct RetryPolicy: Sendable {
  /// How long a user waits without a connection. Nil when nobody waits, and so there is no end to it.
  package let patience: Duration?
  /// When that patience runs out.
  package private(set) var deadline: ContinuousClock.Instant?
  private var pause: Duration = KitLimits.firstRetry
  private var hasConnected: Bool = false
  private var furthest: Int64 = 0
  private var writeFailures: Int = 0
  private var rescans: Int = 0

  /// For work that nobody waits for.
  package init() { patience = nil }

  package init(patience: Duration?, at now: ContinuousClock.Instant) {
    self.patience = patience
    renewPatience(at: now)
  }

  /// Short at first, since most breaks are brief, then growing to a ceiling.
  package mutating func nextPause() -> Duration {
    let ceiling: Duration = patience == nil ? KitLimits.longestRetry : KitLimits.longestAttendedRetry
    defer { pause = min(pause * 3 / 2, ceiling) }
    return pause
  }

  /// Only new ground earns quick retries. A failure that recurs at one spot must slow down.
  package mutating func noteProgress(to bytes: Int64) {
    guard bytes > furthest else { return }
    furthest = bytes
    pause = KitLimits.firstRetry
  }

  package mutating func renewPatience(at now: ContinuousClock.Instant) {
    deadline = patience.map { now + $0 }
  }

  /// How long to wait before the next attempt. Nil if there is to be none.
  package mutating func pause(after setback: Setback, at now: ContinuousClock.Instant) -> Duration? {
    switch setback {
    case .refused, .failed:
      return nil
    case .absent(let grace):
      // A device that was here a moment ago may be restarting, whoever answers meanwhile.
      if let grace, !hasConnected { deadline = deadline.map { min($0, now + grace) } }
      guard let deadline else { return nextPause() }
      return now < deadline ? min(nextPause(), deadline - now) : nil
    case .sourceChanged:
      rescans += 1
      guard patience != nil, rescans <= KitLimits.rescans else { return nil }
    case .interrupted:
      break
    case .noRoom, .unwritable:
      // A full disk is soon mended, but a user should not sit waiting for an inbox that cannot be written.
      writeFailures += setback == .unwritable ? 1 : 0
      if patience != nil, writeFailures >= KitLimits.attendedWriteFailures { return nil }
    }
    let wait: Duration = nextPause()
    hasConnected = true
    renewPatience(at: now + wait)
    return wait
  }
}

/// The one retry loop. `rest` spends each pause, and may cut it short.
package func retrying<Result>(
  under policy: RetryPolicy, _ attempt: (inout RetryPolicy) async throws -> Result,
  rest: (any Error, Duration) async throws -> Void = { try await Task.sleep(for: $1) }
) async throws -> Result {
  var policy: RetryPolicy = policy
  var absence: Absence?
  while true {
    do {
      return try await attempt(&policy)
    } catch {
      try Task.checkCancellation()
      absence = (error as? Absence)?.following(absence)
      guard let pause = policy.pause(after: Setback(error), at: .now) else { throw absence?.failure ?? error }
      try await rest(absence ?? error, pause)
    }
  }
}
