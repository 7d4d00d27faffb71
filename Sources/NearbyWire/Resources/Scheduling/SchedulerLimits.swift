/// The tuning constants of `RangeScheduler`. They are not part of the protocol, so a peer may use other
/// values.
package enum SchedulerLimits {
  /// How many bytes past the first missing byte may be requested. Content that arrives early waits in memory.
  package static let window: Int64 = 32 << 20
  /// The bytes that a waiting piece counts for besides its size, so that tiny pieces cannot exhaust memory.
  static let pieceOverhead: Int64 = 1 << 10
  /// How much work each source is given at a time, in about three requests. It covers the round trip of a
  /// busy Wi-Fi network, and is the most work that killing the process can waste.
  static let horizon: Duration = .milliseconds(150)
  static let requestBytes: ClosedRange<Int64> = (64 << 10)...(4 << 20)
  /// The bytes that a source may have outstanding before its speed is known.
  static let firstAllowance: Int64 = 256 << 10
  /// How long a source with outstanding requests may be silent before other sources get its ranges. It
  /// exceeds the 200 ms after which TCP resends a lost packet.
  package static let quietTime: Duration = .milliseconds(300)
  /// The margin, in seconds, for requesting a range twice. The first source must need twice the second
  /// source's time, plus this margin.
  static let duplicateMargin: Double = 0.01
  /// The period over which a source's rate is averaged, and for which it must have worked before the rate is
  /// relied on.
  static let rateMemory: Duration = .milliseconds(250)
  /// A link that is this many times slower than the best gets no regular work, since it would stall the
  /// window more than it helps.
  static let uselessFactor: Double = 32
  /// The interval at which a link that is too slow for regular work is measured again.
  static let probeInterval: Duration = .seconds(3)
  /// How many times faster a link must be than the current best link to replace it.
  static let takeoverFactor: Double = 1.25
}
