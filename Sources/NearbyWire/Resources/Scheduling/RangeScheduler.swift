/// Decides which source is asked for which range of content, by each source's speed, and puts the answers in
/// order. A source is a link to the sender or a fellow receiver.
///
/// `SourcePool` reports what arrives, carries out what `plan` returns, and calls `take` for the content. It
/// must call `plan` after every change, and periodically while there are several sources. The scheduler does
/// no I/O and reads no clock.
package struct RangeScheduler<Piece> {
  /// A message that the caller must send to a source.
  package enum Action: Equatable, Sendable {
    case ask(source: Int, [Range<Int64>])
    /// Informs the source that its earlier requests need nothing at or past the offset.
    case trim(source: Int, at: Int64)
  }

  private typealias Request = SourceAccount.Request

  package var senderRole: SenderRole = .sole
  /// Whether only the fastest link to the sender gets requests, once the links have been measured.
  package var usesOnlyBest: Bool = false

  private var sources: [SourceAccount] = []
  private var line = RangeLine([])
  private var buffer = ReorderBuffer<Piece>(length: 0)
  /// The positions whose content was used, but which the sender will never confirm with a `done`.
  private var unconfirmed = RangeSet<Int64>()
  /// The number of the source that counts as the fastest link to the sender.
  private var bestLink: Int?

  package init() {}

  // MARK: Sources

  /// Adds a source, or replaces the traits of a known source.
  package mutating func update(_ source: Int, _ traits: SourceTraits) {
    if let index = index(of: source) {
      sources[index].traits = traits
    } else {
      sources.append(SourceAccount(source, traits))
    }
  }

  /// Removes a source that has failed or sent wrong data. The next `plan` requests its outstanding ranges
  /// elsewhere.
  package mutating func remove(_ source: Int) {
    guard let index = index(of: source) else { return }
    for used in sources.remove(at: index).requests.compactMap(\.used) { unconfirmed.insert(contentsOf: used) }
  }

  // MARK: Fetching

  /// Starts to fetch `ranges`, which must ascend. Answers to earlier requests are ignored from here on.
  package mutating func begin(_ ranges: [Range<Int64>]) {
    line = RangeLine(ranges)
    buffer = ReorderBuffer(length: line.length)
    unconfirmed = RangeSet()
    for index in sources.indices {
      sources[index].requests = sources[index].requests.map {
        Request(purpose: .stale, isCancelled: $0.isCancelled)
      }
    }
  }

  /// Takes a piece of the answer to the source's oldest request. Returns whether the piece is kept.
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
    if isUsed, !sources[index].traits.isVerified {
      let before: Range<Int64> = request.used ?? positions
      request.used =
        min(before.lowerBound, positions.lowerBound)..<max(before.upperBound, positions.upperBound)
    }
    sources[index].requests[0] = request
    return isUsed
  }

  /// Records the end of the answer to the source's oldest request. Returns the ranges that the answer left
  /// out.
  package mutating func noteDone(from source: Int, now: Duration) -> [Range<Int64>] {
    guard let index = index(of: source), !sources[index].requests.isEmpty else { return [] }
    sources[index].noteHeard(now: now)
    let request: Request = sources[index].requests.removeFirst()
    if let used = request.used, !sources[index].traits.isSender { unconfirmed.insert(contentsOf: used) }
    return line.ranges(at: request.owed)
  }

  /// Stops waiting for `range`, so that the content after it can be taken.
  package mutating func forgo(_ range: Range<Int64>) { buffer.forgo(line.positions(of: range)) }

  /// Returns the next piece in order, with the parts of it that are wanted and new, or nil if that piece has
  /// not arrived.
  package mutating func take() -> (piece: Piece, parts: [Range<Int64>])? {
    buffer.take().map { ($0.piece, line.ranges(at: $0.positions)) }
  }

  /// Returns nil while the fetch is unfinished. Afterwards it returns the ranges that were used without the
  /// sender's `done`, which the caller must have the sender check.
  package func outcome(now: Duration) -> [Range<Int64>]? {
    guard buffer.isFinished else { return nil }
    var open: RangeSet<Int64> = unconfirmed
    for source in sources {
      for request in source.requests {
        guard let used = request.used else { continue }
        // The sender's `done` directly follows an answer's last byte, so it is worth waiting for.
        let isImminent: Bool = source.traits.isSender && request.owed.isEmpty && !request.isCancelled
        if isImminent, sources.count == 1 || !source.isQuiet(at: now) { return nil }
        open.insert(contentsOf: used)
      }
    }
    return open.ranges.flatMap { line.ranges(at: $0) }
  }

  // MARK: Inquiries

  /// Starts an *inquiry*, a request that only the sender can answer, such as one for digests. Returns the
  /// link on which to send it, or nil, with nothing changed, if no link is ready.
  ///
  /// An earlier inquiry becomes stale, and its link is not chosen.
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

  /// Records a message other than `done` from `source`. Returns whether the message is part of the answer to
  /// the current inquiry.
  package mutating func hearsInquiry(from source: Int, now: Duration) -> Bool {
    guard let index = index(of: source), sources[index].requests.first?.purpose == .inquiry else {
      return false
    }
    sources[index].noteHeard(now: now)
    return true
  }

  /// Returns how long the link that carries the inquiry has been silent, or nil if there is no inquiry.
  package func silenceOfInquiry(now: Duration) -> Duration? {
    sources.first { $0.requests.contains { $0.purpose == .inquiry } }?.silence(at: now)
  }

  // MARK: Planning

  /// Returns the requests and trims to send now, and records them as sent.
  package mutating func plan(now: Duration) -> [Action] {
    var actions: [Action] = sources.indices.compactMap { cancelIfNeedless($0) }
    guard !buffer.missing.isEmpty else { return actions }
    if sources.count == 1, sources[0].traits.isSender, senderRole == .sole, buffer.missing.ranges.count == 1 {
      // A single link is asked for everything, since its channel's credit paces it and it delivers in order.
      while sources[0].hasRoom, let span = unclaimed(by: [0]).ranges.first {
        actions.append(ask(0, for: span, as: .everything, now: now))
      }
      return actions
    }
    let live: [Int] = sources.indices.filter { !sources[$0].isQuiet(at: now) }
    let working: [Int] = workers(among: live, now: now)
    let totalRate: Double = working.reduce(0) { $0 + sources[$1].rate }
    actions += sources.indices.compactMap { trimToAllowance($0, to: sources[$0].allowance(among: totalRate)) }
    for index in working {
      let allowance: Int64 = sources[index].allowance(among: totalRate)
      let size: Int64 = min(
        max(allowance / 3, SchedulerLimits.requestBytes.lowerBound, sources[index].traits.grain),
        SchedulerLimits.requestBytes.upperBound)
      // A source first takes over ranges that are very late elsewhere, then unclaimed ranges, and last any
      // range that it would deliver much sooner.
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

  /// Returns the indices of the sources that should get requests, fastest first, and updates `bestLink`.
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

  /// Returns the missing positions that none of the sources at the indices `owners` has been asked for.
  private func unclaimed(by owners: some Sequence<Int>) -> RangeSet<Int64> {
    var free: RangeSet<Int64> = buffer.missing
    for index in owners {
      for request in sources[index].requests { free.remove(contentsOf: request.owed) }
    }
    return free
  }

  /// Returns the first run of `candidates`, of at most `size` bytes, that the source at `index` holds.
  /// Returns nil if there is none within the window.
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
    // An eighth of the window is reserved for the overhead that each waiting piece counts for.
    return end - buffer.head <= SchedulerLimits.window * 7 / 8 ? run.lowerBound..<end : nil
  }

  /// Returns a run to request a second time, from the source at `index`. It is the first run that exactly one
  /// other source owes and will not deliver within `limit`, and that this source would deliver much sooner.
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

  /// Cuts a request for everything, made while the source was the only one, down to `allowance` bytes.
  /// Returns the trim to send, if any.
  private mutating func trimToAllowance(_ index: Int, to allowance: Int64) -> Action? {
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

  /// Returns a trim that cancels all of a source's requests, if none of them is still needed.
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
