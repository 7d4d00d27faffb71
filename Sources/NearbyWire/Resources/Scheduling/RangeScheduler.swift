/// Shares out ranges of content among sources by what each delivers, and puts what comes back in order.
///
/// It does no I/O and reads no clock. Tell it what the sources say, do what `plan` returns, and `take` the
/// content. Call `plan` after every change, and now and then while there are several sources.
package struct RangeScheduler<Piece> {
  package enum Action: Equatable, Sendable {
    case ask(source: Int, [Range<Int64>])
    /// Nothing at or past the offset is needed of the requests so far.
    case trim(source: Int, at: Int64)
  }

  private typealias Request = SourceAccount.Request

  package var senderRole: SenderRole = .sole
  /// Whether only the fastest of the sender's links works, once they have been measured.
  package var usesOnlyBest: Bool = false

  private var sources: [SourceAccount] = []
  private var line = RangeLine([])
  private var buffer = ReorderBuffer<Piece>(length: 0)
  /// What was used of answers that will never end in the sender's `done`.
  private var unvouched = RangeSet<Int64>()
  private var bestLink: Int?

  package init() {}

  // MARK: Sources

  /// Adds a source, or notes what it can do now.
  package mutating func update(_ source: Int, _ traits: SourceTraits) {
    guard let index = index(of: source) else { return sources.append(SourceAccount(source, traits)) }
    sources[index].traits = traits
  }

  /// For a source that died or lied. What it owed is asked of the others.
  package mutating func remove(_ source: Int) {
    guard let index = index(of: source) else { return }
    for used in sources.remove(at: index).requests.compactMap(\.used) { unvouched.insert(contentsOf: used) }
  }

  // MARK: Fetching

  /// Turns to `ranges`, which ascend. Whatever is still owed of earlier ones is no longer wanted.
  package mutating func begin(_ ranges: [Range<Int64>]) {
    line = RangeLine(ranges)
    buffer = ReorderBuffer(length: line.length)
    unvouched = RangeSet()
    for index in sources.indices {
      sources[index].requests = sources[index].requests.map {
        Request(purpose: .stale, isCancelled: $0.isCancelled)
      }
    }
  }

  /// Notes content that is part of a source's oldest answer. Returns whether it is of any use.
  @discardableResult
  package mutating func receive(_ piece: Piece, at range: Range<Int64>, from source: Int, now: Duration)
    -> Bool
  {
    guard let index = index(of: source), var request = sources[index].requests.first else { return false }
    sources[index].noteDelivery(of: range.count, now: now)
    guard request.purpose != .inquiry, request.purpose != .stale else { return false }
    let positions: Range<Int64> = line.positions(of: range)
    let isUsed: Bool = buffer.insert(piece, size: range.count, at: positions)
    request.owed = request.owed.clamped(to: positions.upperBound..<Int64.max)
    if isUsed, !sources[index].traits.isVouchedFor {
      let before: Range<Int64> = request.used ?? positions
      request.used =
        min(before.lowerBound, positions.lowerBound)..<max(before.upperBound, positions.upperBound)
    }
    sources[index].requests[0] = request
    return isUsed
  }

  /// Ends a source's oldest answer. Returns what it should have brought and did not.
  package mutating func noteDone(from source: Int, now: Duration) -> [Range<Int64>] {
    guard let index = index(of: source), !sources[index].requests.isEmpty else { return [] }
    sources[index].noteHeard(now: now)
    let request: Request = sources[index].requests.removeFirst()
    if let used = request.used, !sources[index].traits.isSender { unvouched.insert(contentsOf: used) }
    return line.ranges(at: request.owed)
  }

  /// Goes on without `range`.
  package mutating func forgo(_ range: Range<Int64>) { buffer.forgo(line.positions(of: range)) }

  /// The next piece in order, and the parts of it that are wanted and new.
  package mutating func take() -> (piece: Piece, parts: [Range<Int64>])? {
    buffer.take().map { ($0.piece, line.ranges(at: $0.positions)) }
  }

  /// Nil until all content has been taken. Then, the part of it that the sender has yet to vouch for.
  package func outcome(now: Duration) -> [Range<Int64>]? {
    guard buffer.isFinished else { return nil }
    var open: RangeSet<Int64> = unvouched
    for source in sources {
      for request in source.requests {
        guard let used = request.used else { continue }
        // Its `done` is right behind its last byte.
        let isImminent: Bool = source.traits.isSender && request.owed.isEmpty && !request.isCancelled
        if isImminent, sources.count == 1 || !source.isQuiet(at: now) { return nil }
        open.insert(contentsOf: used)
      }
    }
    return open.ranges.flatMap { line.ranges(at: $0) }
  }

  // MARK: Inquiries

  /// Chooses the link for a request that only the sender can answer, and counts that as asked. An earlier
  /// inquiry is given up, and its link is not chosen. Nil, with no change, if no link is ready.
  package mutating func inquire(now: Duration) -> Int? {
    let ready: [Int] = sources.indices.filter { index in
      let source: SourceAccount = sources[index]
      return source.traits.isSender && source.hasRoom && !source.requests.contains { $0.purpose == .inquiry }
    }
    func merit(_ index: Int) -> (Int, Double) {
      (sources[index].isQuiet(at: now) ? 0 : 1, sources[index].rate)
    }
    guard let chosen = ready.max(by: { merit($0) < merit($1) }) else { return nil }
    begin([])
    sources[chosen].add(Request(purpose: .inquiry), now: now)
    return sources[chosen].number
  }

  /// Notes that a source said something other than `done`. Returns whether that is part of the answer to the inquiry.
  package mutating func hearsInquiry(from source: Int, now: Duration) -> Bool {
    guard let index = index(of: source), sources[index].requests.first?.purpose == .inquiry else {
      return false
    }
    sources[index].noteHeard(now: now)
    return true
  }

  /// How long the link that has the inquiry has been silent. Nil if none has it.
  package func silenceOfInquiry(now: Duration) -> Duration? {
    sources.first { $0.requests.contains { $0.purpose == .inquiry } }?.silence(at: now)
  }

  // MARK: Planning

  package mutating func plan(now: Duration) -> [Action] {
    var actions: [Action] = sources.indices.compactMap { cancelIfNeedless($0) }
    guard !buffer.missing.isEmpty else { return actions }
    if sources.count == 1, sources[0].traits.isSender, senderRole == .sole, buffer.missing.ranges.count == 1 {
      // Its channel's credit paces a lone link, and it delivers in order.
      while sources[0].hasRoom, let span = unclaimed(by: [0]).ranges.first {
        actions.append(ask(0, for: span, as: .everything, now: now))
      }
      return actions
    }
    let live: [Int] = sources.indices.filter { !sources[$0].isQuiet(at: now) }
    let working: [Int] = workers(among: live, now: now)
    let totalRate: Double = working.reduce(0) { $0 + sources[$1].rate }
    actions += sources.indices.compactMap { bound($0, to: sources[$0].allowance(among: totalRate)) }
    for index in working {
      let allowance: Int64 = sources[index].allowance(among: totalRate)
      let size: Int64 = min(
        max(allowance / 3, SchedulerLimits.requestBytes.lowerBound, sources[index].traits.grain),
        SchedulerLimits.requestBytes.upperBound)
      while sources[index].hasRoom,
        sources[index].owedBytes + size <= allowance || sources[index].owedBytes == 0,
        let span = duplicate(
          size, for: index, among: live, ifLaterThan: SchedulerLimits.horizon * 3, now: now)
          ?? next(size, for: index, from: unclaimed(by: live))
          ?? duplicate(size, for: index, among: live, ifLaterThan: .zero, now: now)
      {
        actions.append(ask(index, for: span, as: .content, now: now))
      }
    }
    return actions
  }

  /// Those that are to be given work, fastest first.
  private mutating func workers(among live: [Int], now: Duration) -> [Int] {
    let able: [Int] = live.filter { !standsBy($0) }.sorted { sources[$0].rate > sources[$1].rate }
    let links: [Int] = able.filter { sources[$0].traits.isSender && sources[$0].isMeasured }
    guard let fastest = links.first else { return able }
    let holder: Int? = links.first { index in
      sources[index].number == bestLink
        && sources[index].rate * SchedulerLimits.takeoverFactor >= sources[fastest].rate
    }
    bestLink = sources[holder ?? fastest].number
    return able.filter { index in
      let source: SourceAccount = sources[index]
      guard links.contains(index), source.number != bestLink else { return true }
      let isUseful: Bool = source.rate * SchedulerLimits.uselessFactor >= sources[fastest].rate
      return !usesOnlyBest && (isUseful || source.silence(at: now) >= SchedulerLimits.probeInterval)
    }
  }

  /// What is missing, and owed by none of `owners`.
  private func unclaimed(by owners: some Sequence<Int>) -> RangeSet<Int64> {
    var free: RangeSet<Int64> = buffer.missing
    for index in owners {
      for request in sources[index].requests { free.remove(contentsOf: request.owed) }
    }
    return free
  }

  /// The first run of `candidates` that the source has and the window allows, of about `size` bytes at most.
  private func next(_ size: Int64, for index: Int, from candidates: RangeSet<Int64>) -> Range<Int64>? {
    let traits: SourceTraits = sources[index].traits
    var possible: RangeSet<Int64> = candidates
    if let holdings = traits.holdings { possible.formIntersection(RangeSet(holdings.map(line.positions))) }
    guard let run = possible.ranges.first else { return nil }
    var end: Int64 = min(run.lowerBound + size, run.upperBound)
    if end < run.upperBound {
      let aligned: Int64 = line.position(of: line.offset(at: end) / traits.grain * traits.grain)
      if aligned > run.lowerBound { end = aligned }
    }
    // The margin is for the pieces' overhead.
    return end - buffer.head <= SchedulerLimits.window * 7 / 8 ? run.lowerBound..<end : nil
  }

  /// The first run that one other source owes and will not bring within `limit`, and that this one would bring
  /// much sooner.
  private func duplicate(
    _ size: Int64, for index: Int, among live: [Int], ifLaterThan limit: Duration, now: Duration
  ) -> Range<Int64>? {
    let helper: SourceAccount = sources[index]
    guard helper.rate > 0 else { return nil }
    var spans: [Range<Int64>] = []
    for other in live where other != index {
      let unshared: RangeSet<Int64> = unclaimed(by: live.filter { $0 != other })
      var queued: Int = 0
      for request in sources[other].requests {
        queued += request.owed.count
        guard let span = next(size, for: index, from: unshared.intersection(RangeSet(request.owed))) else {
          continue
        }
        let wait: Double = sources[other].seconds(for: queued) + sources[other].silence(at: now) / .seconds(1)
        let own: Double = helper.seconds(for: helper.owedBytes + Int64(span.count))
        if wait > max(2 * own + SchedulerLimits.duplicateMargin, limit / .seconds(1)) { spans.append(span) }
      }
    }
    return spans.min { $0.lowerBound < $1.lowerBound }
  }

  private mutating func ask(_ index: Int, for span: Range<Int64>, as purpose: Request.Purpose, now: Duration)
    -> Action
  {
    let ranges: [Range<Int64>] = line.ranges(at: span, limit: ResourceLimits.rangesPerRequest)
    sources[index].add(Request(purpose: purpose, owed: span.prefix(Int(ranges.totalLength))), now: now)
    return .ask(source: sources[index].number, ranges)
  }

  /// Takes back what a source was asked for while it was alone, beyond its allowance.
  private mutating func bound(_ index: Int, to allowance: Int64) -> Action? {
    let requests: [Request] = sources[index].requests
    guard requests.contains(where: { $0.purpose == .everything }) else { return nil }
    let limit: Int64 = buffer.head + allowance
    sources[index].requests = requests.map { request in
      var bounded: Request = request
      if request.purpose == .everything { bounded.purpose = .trimmed }
      bounded.owed = request.owed.clamped(to: 0..<limit)
      return bounded
    }
    return limit < line.length ? .trim(source: sources[index].number, at: line.offset(at: limit)) : nil
  }

  /// Tells a source to stop if nothing that it is working on is needed from it.
  private mutating func cancelIfNeedless(_ index: Int) -> Action? {
    let requests: [Request] = sources[index].requests
    guard requests.contains(where: { !$0.isCancelled && ($0.purpose == .stale || !$0.owed.isEmpty) }),
      !requests.contains(where: {
        $0.purpose == .inquiry || (!standsBy(index) && buffer.lacks(anyOf: $0.owed))
      })
    else { return nil }
    sources[index].requests = requests.map { Request(purpose: $0.purpose, used: $0.used, isCancelled: true) }
    return .trim(source: sources[index].number, at: 0)
  }

  private func standsBy(_ index: Int) -> Bool { senderRole == .standingBy && sources[index].traits.isSender }

  private func index(of source: Int) -> Int? { sources.firstIndex { $0.number == source } }
}
