/// Decides whether to retry after a failure, and how long to wait first.
///
/// `retrying` and the outbox's scheduler use it. It reads no clock: callers pass the time in, so tests can
/// use a simulated time.
package struct RetryPolicy: Sendable {
  /// How long a user is willing to wait without a connection. It is nil for background work, which has no
  /// timeout.
  package let patience: Duration?
  /// The time at which `patience` runs out, or nil if there is no timeout.
  package private(set) var deadline: ContinuousClock.Instant?
  private var upcomingWait: Duration = KitLimits.firstRetry
  private var hasConnected: Bool = false
  private var furthestProgress: Int64 = 0
  private var writeFailures: Int = 0
  private var rescans: Int = 0

  /// Creates a policy that keeps retrying a lost connection for ever, for work that no user waits for.
  package init() { patience = nil }

  package init(patience: Duration?, at now: ContinuousClock.Instant) {
    self.patience = patience
    renewPatience(at: now)
  }

  /// Returns the next wait, and makes the following wait half as long again, up to a ceiling. The first waits
  /// are short because most interruptions are brief.
  package mutating func nextBackoff() -> Duration {
    let ceiling: Duration = patience == nil ? KitLimits.longestRetry : KitLimits.longestAttendedRetry
    defer { upcomingWait = min(upcomingWait * 3 / 2, ceiling) }
    return upcomingWait
  }

  /// Resets the wait between retries to its shortest value if `bytes` exceeds all earlier progress. A failure
  /// that recurs at the same position therefore keeps backing off.
  package mutating func noteProgress(to bytes: Int64) {
    guard bytes > furthestProgress else { return }
    furthestProgress = bytes
    upcomingWait = KitLimits.firstRetry
  }

  /// Sets `deadline` to `patience` after `now`. A policy without a timeout keeps having no deadline.
  package mutating func renewPatience(at now: ContinuousClock.Instant) {
    deadline = patience.map { now + $0 }
  }

  /// Returns how long to wait before the next attempt, or nil if the caller must not retry.
  package mutating func backoff(after failure: FailureKind, at now: ContinuousClock.Instant) -> Duration? {
    switch failure {
    case .refused, .failed:
      return nil
    case .absent(let grace):
      // The shorter deadline applies only before the first connection. A device that was connected a moment
      // ago may be restarting while another key answers.
      if let grace, !hasConnected { deadline = deadline.map { min($0, now + grace) } }
      guard let deadline else { return nextBackoff() }
      return now < deadline ? min(nextBackoff(), deadline - now) : nil
    case .sourceChanged:
      rescans += 1
      guard patience != nil, rescans <= KitLimits.rescans else { return nil }
    case .interrupted:
      break
    case .noRoom, .unwritable:
      // A full disk is often freed soon, so it is retried without limit. Other write failures are counted, so
      // that a user does not wait for an inbox that stays unwritable.
      if failure == .unwritable { writeFailures += 1 }
      if patience != nil, writeFailures >= KitLimits.attendedWriteFailures { return nil }
    }
    let wait: Duration = nextBackoff()
    hasConnected = true
    renewPatience(at: now + wait)
    return wait
  }
}

/// Calls `attempt` until it succeeds, `policy` allows no further retry, or the task is cancelled. A
/// `DialFailure` that ends the retries is thrown as its `finalError`.
///
/// `rest` is called between attempts with the error and the time to wait, and may return early.
package func retrying<Result>(
  under policy: RetryPolicy, _ attempt: (inout RetryPolicy) async throws -> Result,
  rest: (any Error, Duration) async throws -> Void = { try await Task.sleep(for: $1) }
) async throws -> Result {
  var policy: RetryPolicy = policy
  var dialFailure: DialFailure?
  while true {
    do {
      return try await attempt(&policy)
    } catch {
      try Task.checkCancellation()
      dialFailure = (error as? DialFailure)?.merging(dialFailure)
      guard let wait = policy.backoff(after: FailureKind(error), at: .now) else {
        throw dialFailure?.finalError ?? error
      }
      try await rest(dialFailure ?? error, wait)
    }
  }
}
