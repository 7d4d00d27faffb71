/// Finds out how many receivers the sender should serve itself. It does no I/O and reads no clock.
///
/// One is enough while the sender's own link is the limit. It is not when that receiver is slow, or when every
/// hop shares one bottleneck, as on Wi-Fi. So now and then more or fewer are tried, and the larger number
/// stays if it really gets more out of the sender.
struct UplinkTrial: Sendable {
  /// A receiver that the sender serves itself.
  struct Flow: Sendable {
    let member: Int
    let progress: RelayMember.Progress
    let remaining: Int64
    /// Whether a fellow draws on it.
    let leads: Bool
  }

  private struct Measurement {
    /// Bytes a second, by member.
    let rates: [Int: Double]
    let leaders: [Int]
    let heads: Int

    var total: Double { rates.values.reduce(0, +) }
  }

  /// For a change to reach the receivers and take effect.
  private static let settling: Duration = .milliseconds(150)
  /// A measurement ends at the first of these that it reaches. Progress comes in whole blocks, so it needs several.
  private static let windows: [(time: Duration, bytes: Int64)] = [
    (.milliseconds(300), 3 << 20), (.milliseconds(600), 768 << 10), (.seconds(3), 0),
  ]
  /// A trial that changes nothing costs a quarter of a second, so each is followed by a longer rest.
  private static let rests: ClosedRange<Duration> = .seconds(4)...(.seconds(60))
  /// Nothing is tried so close to the end.
  private static let endSeconds: Double = 1.5

  /// How many receivers of each content the sender serves by choice.
  private(set) var heads: Int = 1
  /// The bytes a second at which the sender's link was found to be full, for as long as it stays so.
  private(set) var capacity: Double?
  /// What was measured before the trial that is under way.
  private var baseline: Measurement?
  private var windowStart: Duration = .zero
  private var marks: [Int: RelayMember.Progress]?
  private var nextTrial: Duration = .zero
  private var rest: Duration = rests.lowerBound
  private var widensNext: Bool = true
  /// Whether the trial under way follows straight on one that raised `heads`.
  private var isUnconfirmed: Bool = false

  /// Something else has changed who is served, so what was measured no longer compares.
  mutating func abandon(at now: Duration) {
    if let baseline = baseline.take() { heads = baseline.heads }
    beginWindow(at: now)
  }

  /// May change `heads`. Returns the members that should not lead.
  ///
  /// Nothing is measured while a chain `isFilling`. Its leader then has more of a shared bottleneck than it will
  /// keep, or still shares the sender's link with those that are about to draw on it.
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
    // One bad moment before a trial makes more receivers look better, so that finding is soon checked.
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
    // Those that are served alone may be the slow ones that made so many necessary.
    return widens ? [] : flows.filter { !$0.leads }.map(\.member)
  }

  /// Whether the further receivers got at least half of what they would if the sender had room to spare.
  private static func pays(_ many: Measurement, over few: Measurement) -> Bool {
    let added: Int = many.rates.count - few.rates.count
    guard added > 0, !few.leaders.isEmpty else { return false }
    let each: Double = few.leaders.reduce(0) { $0 + few.rates[$1, default: 0] } / Double(few.leaders.count)
    return many.total - few.total > each * Double(added) / 2
  }

  /// Those that stayed far below a receiver which had been waiting for them.
  private static func leaders(outrunIn many: Measurement, after few: Measurement) -> [Int] {
    let best: Double = many.rates.filter { few.rates[$0.key] == nil }.values.max() ?? 0
    return few.leaders.filter { max(few.rates[$0, default: 0], many.rates[$0, default: 0]) * 2 < best }
  }

  private mutating func beginWindow(at now: Duration) {
    windowStart = now + Self.settling
    marks = nil
  }

  /// Nil until the window is complete.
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
      // From one report to another, since the window's own ends fall between blocks.
      rates[flow.member] = Double(gain) / (max(flow.progress.time - mark.time, elapsed / 2) / .seconds(1))
    }
    guard Self.windows.contains(where: { elapsed >= $0.time && bytes >= $0.bytes }) else { return nil }
    return Measurement(rates: rates, leaders: flows.filter(\.leads).map(\.member), heads: heads)
  }
}
