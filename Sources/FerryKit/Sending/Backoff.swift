/// Pauses between attempts: short at first, since most breaks are brief, then growing to a ceiling.
struct Backoff {
  private let ceiling: Duration
  private var pause: Duration = KitLimits.firstRetry

  init(upTo ceiling: Duration) { self.ceiling = ceiling }

  mutating func next() -> Duration {
    defer { pause = min(pause * 3 / 2, ceiling) }
    return pause
  }

  mutating func reset() { pause = KitLimits.firstRetry }
}
