/// The outstanding requests and the measured speed of one source. `RangeScheduler` keeps an account for each
/// source. Its ranges are positions on a `RangeLine`, not content offsets.
struct SourceAccount: Sendable {
  /// One request whose answer has not ended.
  struct Request: Sendable {
    enum Purpose: Sendable {
      case content
      /// A request for all missing content, made while this was the only source.
      case everything
      /// An `everything` request that was trimmed when another source appeared. Much more than `owed` may
      /// still arrive, because it was already in flight.
      case trimmed
      /// A request that only the sender can answer, such as one for digests.
      case inquiry
      /// A request from an earlier fetch or inquiry, whose answer is ignored.
      case stale
    }

    var purpose: Purpose
    /// The positions that the source has yet to deliver.
    var owed: Range<Int64> = 0..<0
    /// The span of the delivered positions that were used and that the sender must still confirm.
    var used: Range<Int64>?
    /// Whether a trim has informed the source that none of the request is needed.
    var isCancelled: Bool = false
  }

  let number: Int
  var traits: SourceTraits
  /// The outstanding requests, oldest first, which is the order in which they are answered.
  var requests: [Request] = []
  /// The time at which the source last sent something, or got a request while it was idle.
  private var lastActivity: Duration = .zero
  private var deliveredBytes: Int64 = 0
  private var busyTime: Duration = .zero
  /// The recently delivered bytes and the time that they took. Both decay, which makes `rate` a moving
  /// average.
  private var recent: (bytes: Double, seconds: Double) = (0, 0)

  init(_ number: Int, _ traits: SourceTraits) {
    self.number = number
    self.traits = traits
  }

  /// The source's speed in bytes a second while it had work, or 0 before it has delivered anything.
  var rate: Double { recent.bytes / max(recent.seconds, 1e-4) }
  var isMeasured: Bool { busyTime >= SchedulerLimits.rateMemory }
  var owedBytes: Int64 { requests.reduce(0) { $0 + Int64($1.owed.count) } }
  /// Whether the source can take another request.
  var hasRoom: Bool { requests.count < traits.depth && !requests.contains { $0.purpose == .trimmed } }

  func silence(at now: Duration) -> Duration { now - lastActivity }

  /// Returns whether the source has an outstanding request and has been silent for too long. A slow source is
  /// allowed the time that it needs for three chunks.
  func isQuiet(at now: Duration) -> Bool {
    guard let next = requests.first, silence(at: now) > SchedulerLimits.quietTime else { return false }
    return silence(at: now) / .seconds(1) > 3 * seconds(for: min(next.owed.count, ResourceLimits.chunkBytes))
  }

  /// Returns the seconds that the source needs to deliver `bytes`, or 0 if its rate is unknown.
  func seconds(for bytes: some BinaryInteger) -> Double { rate > 0 ? Double(bytes) / rate : 0 }

  /// Returns how many bytes the source should have outstanding, given the `totalRate` of all working sources.
  ///
  /// The allowance grows only with the bytes delivered so far, since buffers make the first bytes of any link
  /// seem fast.
  func allowance(among totalRate: Double) -> Int64 {
    let share = Double(SchedulerLimits.window / 2) * rate / max(totalRate, 1)
    let earned = Int64(min(rate * (SchedulerLimits.horizon / .seconds(1)), share))
    guard deliveredBytes > 0 else { return max(SchedulerLimits.firstAllowance, traits.leastAllowance) }
    let proven: Int64 = max(deliveredBytes, SchedulerLimits.firstAllowance)
    return max(
      min(earned, proven), 2 * max(SchedulerLimits.requestBytes.lowerBound, traits.grain),
      traits.leastAllowance)
  }

  mutating func add(_ request: Request, now: Duration) {
    if requests.isEmpty {
      fade(over: now - lastActivity)
      lastActivity = now
    }
    requests.append(request)
  }

  mutating func noteHeard(now: Duration) { lastActivity = now }

  mutating func noteDelivery(of bytes: Int, now: Duration) {
    let hasStalled: Bool = rate > 0 && isQuiet(at: now)
    let elapsed: Duration = now - lastActivity
    lastActivity = now
    guard !hasStalled else {
      // An outage or a pause would distort the rate, so measuring starts again.
      recent = (0, 0)
      deliveredBytes = 0
      busyTime = .zero
      return
    }
    fade(over: elapsed)
    recent = (recent.bytes + Double(bytes), recent.seconds + elapsed / .seconds(1))
    deliveredBytes += Int64(bytes)
    busyTime += elapsed
  }

  private mutating func fade(over time: Duration) {
    let factor: Double = SchedulerLimits.rateMemory / (SchedulerLimits.rateMemory + time)
    recent = (recent.bytes * factor, recent.seconds * factor)
  }
}
