/// What one source owes, and how fast it has delivered. Ranges are positions on a `RangeLine`.
struct SourceAccount: Sendable {
  struct Request: Sendable {
    enum Purpose: Sendable {
      case content
      /// All that is missing, asked of a lone source.
      case everything
      /// That, once another source has come. It may bring much more than it owes, which was on its way already.
      case trimmed
      case inquiry
      /// Left over from an earlier fetch or inquiry.
      case stale
    }

    var purpose: Purpose
    /// What has yet to come.
    var owed: Range<Int64> = 0..<0
    /// What it brought that was used.
    var used: Range<Int64>?
    /// Whether the source has been told that none of it is needed.
    var isCancelled: Bool = false
  }

  let number: Int
  var traits: SourceTraits
  /// Oldest first, as they are answered.
  var requests: [Request] = []
  /// When it last said anything, or was given work while it had none.
  private var lastHeard: Duration = .zero
  private var deliveredBytes: Int64 = 0
  private var busyTime: Duration = .zero
  /// Both fade with time.
  private var recent: (bytes: Double, seconds: Double) = (0, 0)

  init(_ number: Int, _ traits: SourceTraits) {
    self.number = number
    self.traits = traits
  }

  /// Bytes a second while it had work. 0 before it has delivered.
  var rate: Double { recent.bytes / max(recent.seconds, 1e-4) }
  var isMeasured: Bool { busyTime >= SchedulerLimits.rateMemory }
  var owedBytes: Int64 { requests.reduce(0) { $0 + Int64($1.owed.count) } }
  var hasRoom: Bool { requests.count < traits.depth && !requests.contains { $0.purpose == .trimmed } }

  func silence(at now: Duration) -> Duration { now - lastHeard }

  /// A slow source is given the time that it needs for a few chunks.
  func isQuiet(at now: Duration) -> Bool {
    guard let next = requests.first, silence(at: now) > SchedulerLimits.quietTime else { return false }
    return silence(at: now) / .seconds(1) > 3 * seconds(for: min(next.owed.count, ResourceLimits.chunkBytes))
  }

  /// How long `bytes` would take, or 0 if that is not known.
  func seconds(for bytes: some BinaryInteger) -> Double { rate > 0 ? Double(bytes) / rate : 0 }

  /// How much it should owe, when all that work deliver `totalRate` together.
  ///
  /// It is no more than has come so far, since buffers make the first bytes of any link look fast.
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
    if requests.isEmpty { fade(over: now - exchange(&lastHeard, with: now)) }
    requests.append(request)
  }

  mutating func noteHeard(now: Duration) { lastHeard = now }

  mutating func noteDelivery(of bytes: Int, now: Duration) {
    let hasStalled: Bool = rate > 0 && isQuiet(at: now)
    let elapsed: Duration = now - exchange(&lastHeard, with: now)
    guard !hasStalled else {
      // An outage or a pause says nothing about its speed, so it is measured anew.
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
