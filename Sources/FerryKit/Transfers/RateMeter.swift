/// Measures the speed of a transfer or a drop over the last `KitLimits.rateWindow`.
struct RateMeter {
  private var samples: [(time: ContinuousClock.Instant, bytes: Int64)] = []

  /// Adds a sample of the total bytes so far. Returns the bytes per second, or nil while the samples span too
  /// little time.
  mutating func record(_ bytes: Int64, at time: ContinuousClock.Instant) -> Int64? {
    samples.append((time, bytes))
    while samples.count > 2, time - samples[1].time >= KitLimits.rateWindow { samples.removeFirst() }
    let span: Duration = time - samples[0].time
    guard span >= KitLimits.progressInterval / 2 else { return nil }
    let rate: Double = Swift.max(Double(bytes) - Double(samples[0].bytes), 0) / (span / .seconds(1))
    return Int64(exactly: rate.rounded())
  }
}
