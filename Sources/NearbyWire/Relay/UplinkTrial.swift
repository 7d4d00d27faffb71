/// Finds by experiment how many receivers the sender should serve directly. `RelayPlan` feeds it progress and
/// reads `heads`. It does no I/O and reads no clock.
///
/// One receiver is enough while the sender's own link is the limit. More are better when that receiver is
/// slow, or when every hop shares one bottleneck, as on Wi-Fi. So a trial periodically raises or lowers the
/// number, and the larger number stays only if it raises the sender's throughput.
struct UplinkTrial: Sendable {
  /// The progress of one receiver that the sender serves directly.
  struct Flow: Sendable {
    let member: Int
    let progress: RelayMember.Progress
    let remaining: Int64
    /// Whether a fellow fetches from this receiver.
    let leads: Bool
  }

  private struct Measurement {
    /// The rate of each directly served receiver in bytes a second, by its ID.
    let rates: [Int: Double]
    let leaders: [Int]
    let heads: Int

    var total: Double { rates.values.reduce(0, +) }
  }

  /// The delay before measuring, in which a change reaches the receivers and takes effect.
  private static let warmUp: Duration = .milliseconds(150)
  /// The pairs of elapsed time and delivered bytes that complete a measurement. Reaching any pair is enough.
  /// Progress is reported in whole blocks, so a measurement needs several blocks.
  private static let windows: [(time: Duration, bytes: Int64)] = [
    (.milliseconds(300), 3 << 20), (.milliseconds(600), 768 << 10), (.seconds(3), 0),
  ]
  /// The range of the delay between trials. A trial that changes nothing wastes a quarter of a second, so the
  /// delay grows after each.
  private static let rests: ClosedRange<Duration> = .seconds(4)...(.seconds(60))
  /// The seconds of sending that must remain for a trial to start.
  private static let endSeconds: Double = 1.5

  /// The number of receivers of each content that the sender should serve directly.
  private(set) var heads: Int = 1
  /// The throughput, in bytes a second, at which the sender's link was found to be full. It is nil unless the
  /// link is still full.
  private(set) var capacity: Double?
  /// The measurement from before the current trial, or nil if no trial is running.
  private var baseline: Measurement?
  private var windowStart: Duration = .zero
  /// Each receiver's progress at the start of the current measurement.
  private var marks: [Int: RelayMember.Progress]?
  private var nextTrial: Duration = .zero
  private var rest: Duration = rests.lowerBound
  private var widensNext: Bool = true
  /// Whether the current trial directly follows a trial that raised `heads`.
  private var isUnconfirmed: Bool = false

  /// Cancels the current trial and restarts measuring. Call it when something else changes which receivers
  /// are served, since the measurements are then not comparable.
  mutating func abandon(at now: Duration) {
    if let baseline = baseline.take() { heads = baseline.heads }
    beginWindow(at: now)
  }

  /// Takes the receivers' progress, and may change `heads`. Returns the receivers that should be demoted.
  ///
  /// Nothing is measured while a chain `isFilling`, which means that a hop has yet to carry content. Its
  /// leader then has more of a shared bottleneck than it will keep, or still shares the sender's link with
  /// its future downstreams.
  mutating func observe(_ flows: [Flow], isFilling: Bool, at now: Duration) -> [Int] {
    if isFilling { beginWindow(at: now) }
    guard let current = measure(flows, at: now) else { return [] }
    beginWindow(at: now)
    guard let before = baseline.take() else {
      if current.total < (capacity ?? 0) * 0.85 { capacity = nil }
      return now >= nextTrial ? beginTrial(from: current, flows, factor: 2) : []
    }
    let (few, many): (Measurement, Measurement) = heads > before.heads ? (before, current) : (current, before)
    let manyPay: Bool = Self.pays(many, over: few)
    let outrun: [Int] = manyPay && heads > before.heads ? Self.leaders(outrunIn: many, after: few) : []
    capacity = manyPay || many.total == 0 ? nil : many.total
    guard outrun.isEmpty else {
      heads = before.heads
      return outrun
    }
    heads = manyPay ? many.heads : few.heads
    if heads != before.heads, manyPay ? !current.leaders.isEmpty : heads > 1 {
      widensNext = manyPay
      isUnconfirmed = manyPay
      return beginTrial(from: current, flows, factor: 4)
    }
    // One slow moment before a trial makes more receivers look better, so that result is checked again soon.
    if heads > before.heads || (isUnconfirmed && current.heads > heads) {
      nextTrial = now + rest / 8
      widensNext = false
    } else {
      nextTrial = now + rest
      widensNext = current.heads < before.heads
      rest = min(rest * 4, Self.rests.upperBound)
    }
    isUnconfirmed = false
    return []
  }

  /// Starts a trial that multiplies `heads` by `factor` or halves it. Returns the receivers that should be
  /// demoted.
  private mutating func beginTrial(from current: Measurement, _ flows: [Flow], factor: Int) -> [Int] {
    let lasting: [Flow] = flows.filter {
      Double($0.remaining) > current.rates[$0.member, default: 0] * Self.endSeconds
    }
    let canWiden: Bool = lasting.contains(where: \.leads)
    let canNarrow: Bool = heads > 1 && !lasting.isEmpty
    guard canWiden || canNarrow else { return [] }
    baseline = current
    let widens: Bool = canWiden && (widensNext || !canNarrow)
    heads = widens ? heads * factor : max(min(heads, flows.count) / 2, 1)
    // Receivers without a downstream may be the slow ones that made so many heads necessary.
    return widens ? [] : flows.filter { !$0.leads }.map(\.member)
  }

  /// Returns whether the receivers that `many` adds raised the total rate by at least half of what they would
  /// if the sender's link had room to spare.
  private static func pays(_ many: Measurement, over few: Measurement) -> Bool {
    let added: Int = many.rates.count - few.rates.count
    guard added > 0, !few.leaders.isEmpty else { return false }
    let each: Double = few.leaders.reduce(0) { $0 + few.rates[$1, default: 0] } / Double(few.leaders.count)
    return many.total - few.total > each * Double(added) / 2
  }

  /// Returns the chain leaders whose rate stayed below half that of the best newly served receiver.
  private static func leaders(outrunIn many: Measurement, after few: Measurement) -> [Int] {
    let best: Double = many.rates.filter { few.rates[$0.key] == nil }.values.max() ?? 0
    return few.leaders.filter { max(few.rates[$0, default: 0], many.rates[$0, default: 0]) * 2 < best }
  }

  private mutating func beginWindow(at now: Duration) {
    windowStart = now + Self.warmUp
    marks = nil
  }

  /// Returns the measured rates, or nil while the measurement is incomplete.
  private mutating func measure(_ flows: [Flow], at now: Duration) -> Measurement? {
    guard now >= windowStart else { return nil }
    guard let marks else {
      windowStart = now
      marks = Dictionary(uniqueKeysWithValues: flows.map { ($0.member, $0.progress) })
      return nil
    }
    let elapsed: Duration = now - windowStart
    var rates: [Int: Double] = [:]
    var bytes: Int64 = 0
    for flow in flows {
      let mark: RelayMember.Progress = marks[flow.member] ?? flow.progress
      let gain: Int64 = max(flow.progress.held - mark.held, 0)
      bytes = min(bytes + gain, ResourceLimits.contentBytes)
      // The time runs from one progress report to another, since the window's own ends fall between blocks.
      rates[flow.member] = Double(gain) / (max(flow.progress.time - mark.time, elapsed / 2) / .seconds(1))
    }
    guard Self.windows.contains(where: { elapsed >= $0.time && bytes >= $0.bytes }) else { return nil }
    return Measurement(rates: rates, leaders: flows.filter(\.leads).map(\.member), heads: heads)
  }
}
