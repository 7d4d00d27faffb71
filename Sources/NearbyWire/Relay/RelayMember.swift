/// What a sender knows of one receiver, for deciding where that should draw from.
struct RelayMember: Sendable {
  struct Progress: Sendable {
    var held: Int64
    /// When `held` last changed.
    var time: Duration
  }

  /// How a member is doing on the hop by which it draws.
  struct Pace: Sendable {
    /// What both ends held when they were last compared.
    var mark: (time: Duration, upstream: Int64, own: Int64)
    /// When the upstream last had nothing for it.
    var levelAt: Duration
    var wasBehind: Bool = false
  }

  /// How long a failure is held against a member or a pair.
  private static let disgrace: Duration = .seconds(30)
  /// A hop that has something to carry, and carries nothing for this long, has failed.
  static let silence: Duration = .milliseconds(1500)
  /// The two ends of a hop are compared once the upstream has gained this much, and taken this long over it.
  private static let stretch: (bytes: Int64, time: Duration) = (3 << 20, .milliseconds(400))
  /// A smaller gap may be no more than what is in flight.
  private static let gapBytes: Int64 = 2 << 20

  let id: Int
  let content: UInt128
  let total: Int64
  /// What it had kept from earlier attempts. It has not checked that yet, so it cannot pass it on.
  let kept: Int64
  var part: RelayPlan.Part
  var progress: Progress
  var isPaused: Bool = false
  /// Each sends it further toward the end of the chain.
  var demotions: Int = 0
  /// Whether the sender serves it by choice, rather than for want of a fellow.
  var isHead: Bool = false
  var hop: RelayPlan.Hop?
  var pace: Pace?
  /// When it last began or ceased to draw on a fellow.
  var routedAt: Duration
  /// When it first asked for content over its hop. Until then the order may still be on its way.
  var drawsSince: Duration?

  private var failures: (drawing: Int, passing: Int, lacking: Int) = (0, 0, 0)
  private var drawsAfter: Duration = .zero
  private var passesAfter: Duration = .zero
  private var avoids: [Int: Duration] = [:]

  init(id: Int, content: UInt128, total: Int64, held: Int64, part: RelayPlan.Part, at now: Duration) {
    self.id = id
    self.content = content
    self.total = total
    self.part = part
    kept = held
    progress = Progress(held: held, time: now)
    routedAt = now
  }

  var isComplete: Bool { progress.held >= total }
  var isServedDirectly: Bool { hop == nil && !isComplete && !isPaused }

  /// One that the sender has nearly finished serving would lose more by a hop that fails than one that works would save.
  var isWorthAHop: Bool {
    !isComplete && (hop != nil || progress.held == kept || total - progress.held > Self.stretch.bytes)
  }

  /// Whether its hop has brought it anything yet.
  var hasDrawn: Bool { drawsSince.map { progress.time > $0 } ?? false }

  func takesPart(at now: Duration) -> Bool { part != .none && !isPaused && now >= drawsAfter }

  func passesOn(at now: Duration) -> Bool { part == .drawsAndPasses && now >= passesAfter }

  /// One that has everything is about to commit it, and only sees its present fellow through.
  func mayDraw(on other: RelayMember, at now: Duration) -> Bool {
    other.passesOn(at: now) && now >= avoids[other.id] ?? .zero && progress.held >= other.kept
      && (!other.isComplete || hop?.upstream == other.id)
  }

  // MARK: Failures

  /// Nobody can tell which end of a hop is at fault, until one of them has failed with two others.
  mutating func failToDraw(on upstream: Int, at now: Duration) {
    avoids = avoids.filter { $0.value > now }
    avoids[upstream] = now + Self.disgrace
    demotions += 1
    failures.drawing += 1
    if failures.drawing == 2 {
      failures.drawing = 0
      drawsAfter = now + Self.disgrace
    }
  }

  mutating func failToPass(at now: Duration) {
    failures.passing += 1
    if failures.passing == 2 {
      failures.passing = 0
      passesAfter = now + Self.disgrace
    }
  }

  /// What a fellow lacks now says little about what comes next, so it is soon tried again.
  mutating func findLacking(_ upstream: Int, at now: Duration) {
    avoids[upstream] = now + .milliseconds(250 << min(failures.lacking, 7))
    failures.lacking += 1
  }

  /// Whether its hop has gone silent or keeps falling behind. The last of a chain holds nobody up, so it stays
  /// unless it gets so little that serving it directly costs the others little.
  mutating func hasFallenBehind(_ upstream: RelayMember, isLast: Bool, at now: Duration) -> Bool {
    let theirs: Int64 = upstream.progress.held
    let own: Int64 = progress.held
    var pace: Pace = pace ?? Pace(mark: (now, theirs, own), levelAt: now)
    defer { self.pace = pace }
    if theirs - own < RelayLimits.blockBytes, !upstream.isComplete { pace.levelAt = now }
    let isOverdue: Bool = theirs - own >= Self.gapBytes || upstream.isComplete
    if isOverdue, now - max(pace.levelAt, progress.time) >= Self.silence { return true }
    if !hasDrawn { pace.mark = (now, theirs, own) }
    let gain: Int64 = theirs - pace.mark.upstream
    guard gain >= Self.stretch.bytes, now - pace.mark.time >= Self.stretch.time else { return false }
    let share: Double = theirs - own < Self.gapBytes ? 1 : Double(own - pace.mark.own) / Double(gain)
    let isBehind: Bool = share < (isLast ? 0.25 : 0.8)
    defer {
      pace.mark = (now, theirs, own)
      pace.wasBehind = isBehind
    }
    return isBehind && (pace.wasBehind || share < 0.25)
  }
}
