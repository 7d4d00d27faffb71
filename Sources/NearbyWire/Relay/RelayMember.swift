/// The sender's view of one receiver, from which `RelayPlan` decides where that receiver fetches content.
///
/// A receiver *draws* when it fetches from a fellow, which is its *upstream*, and *passes on* when it serves
/// a fellow. The value does no I/O and reads no clock.
struct RelayMember: Sendable {
  /// How many bytes of content a receiver has reported holding.
  struct Progress: Sendable {
    var held: Int64
    /// The time at which `held` last changed.
    var time: Duration
  }

  /// The measurements of whether a receiver keeps up with its upstream.
  struct Pace: Sendable {
    /// The time of the last comparison, and the bytes that the upstream and this receiver held then.
    var mark: (time: Duration, upstream: Int64, own: Int64)
    /// The last time at which the upstream was less than a block ahead, and so had nothing to send.
    var levelAt: Duration
    var wasBehind: Bool = false
  }

  /// How long a receiver or a pair of receivers is left out of relaying after failures.
  private static let penaltyTime: Duration = .seconds(30)
  /// How long a hop may deliver nothing, while the upstream has content for it, before it counts as failed.
  static let silence: Duration = .milliseconds(1500)
  /// The bytes that the upstream must gain, and the time that must pass, between two comparisons of a hop's
  /// ends.
  private static let comparison: (bytes: Int64, time: Duration) = (3 << 20, .milliseconds(400))
  /// The least lead of an upstream that counts as a gap. A smaller lead may be only data in flight.
  private static let gapBytes: Int64 = 2 << 20

  let id: Int
  /// Identifies the content. Only receivers of the same content form a chain.
  let content: UInt128
  let total: Int64
  /// The bytes that the receiver kept from earlier attempts. It has not verified them, so it cannot pass them
  /// on.
  let kept: Int64
  var part: RelayPlan.Part
  var progress: Progress
  var isPaused: Bool = false
  /// The number of times that the receiver was demoted. More demotions put it further toward the chain's end.
  var demotions: Int = 0
  /// Whether the plan chose this receiver to start a chain, as opposed to finding no upstream for it.
  var isHead: Bool = false
  /// The hop by which the receiver draws, or nil if the sender serves it.
  var hop: RelayPlan.Hop?
  var pace: Pace?
  /// The time at which the receiver's source last changed, or it was paused or resumed.
  var routedAt: Duration
  /// The time at which the receiver first requested content over its hop. While this is nil, the introduction
  /// may still be on its way.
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

  /// Whether the receiver should be given an upstream. If the sender has nearly finished serving it, a
  /// failing hop would cost more than a working hop would save.
  var isWorthAHop: Bool {
    !isComplete && (hop != nil || progress.held == kept || total - progress.held > Self.comparison.bytes)
  }

  /// Whether the receiver has made progress since it began to use its hop.
  var hasDrawn: Bool { drawsSince.map { progress.time > $0 } ?? false }

  func takesPart(at now: Duration) -> Bool { part != .none && !isPaused && now >= drawsAfter }

  func passesOn(at now: Duration) -> Bool { part == .drawsAndPasses && now >= passesAfter }

  /// Returns whether this receiver may use `other` as its upstream. A complete receiver is about to commit
  /// its content, so it keeps its current downstream but gets no new one.
  func mayDraw(on other: RelayMember, at now: Duration) -> Bool {
    other.passesOn(at: now) && now >= avoids[other.id] ?? .zero && progress.held >= other.kept
      && (!other.isComplete || hop?.upstream == other.id)
  }

  // MARK: Failures

  /// Records that drawing from `upstream` failed, and avoids that upstream for a while. Either end may be at
  /// fault, so only a second failure stops this receiver from drawing at all.
  mutating func failToDraw(on upstream: Int, at now: Duration) {
    avoids = avoids.filter { $0.value > now }
    avoids[upstream] = now + Self.penaltyTime
    demotions += 1
    failures.drawing += 1
    if failures.drawing == 2 {
      failures.drawing = 0
      drawsAfter = now + Self.penaltyTime
    }
  }

  /// Records that a fellow failed to draw from this receiver. A second failure stops it from passing content
  /// on for a while.
  mutating func failToPass(at now: Duration) {
    failures.passing += 1
    if failures.passing == 2 {
      failures.passing = 0
      passesAfter = now + Self.penaltyTime
    }
  }

  /// Records that `upstream` lacked the requested content. It may well have the next content, so it is
  /// avoided only briefly, for a time that doubles with each occurrence.
  mutating func findLacking(_ upstream: Int, at now: Duration) {
    avoids[upstream] = now + .milliseconds(250 << min(failures.lacking, 7))
    failures.lacking += 1
  }

  /// Updates `pace`, and returns whether the receiver's hop has gone silent or keeps falling behind
  /// `upstream`.
  ///
  /// The last receiver of a chain delays nobody. It keeps its hop unless it is so slow that serving it
  /// directly would take little of the sender's link.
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
    guard gain >= Self.comparison.bytes, now - pace.mark.time >= Self.comparison.time else { return false }
    let share: Double = theirs - own < Self.gapBytes ? 1 : Double(own - pace.mark.own) / Double(gain)
    let isBehind: Bool = share < (isLast ? 0.25 : 0.8)
    defer {
      pace.mark = (now, theirs, own)
      pace.wasBehind = isBehind
    }
    return isBehind && (pace.wasBehind || share < 0.25)
  }
}
