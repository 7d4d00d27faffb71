import FerryHome
import NearbyPlatform

/// All transfers that go to one device, or come from it, in one go: "these 600 photos".
///
/// `TransferTable` keeps one drop for each device and direction. A drop is the only place where progress is
/// added up, so the progress bar, the summary and the notification always agree.
struct Drop {
  /// What one unfinished transfer contributes to the totals of its drop.
  struct Share: Equatable {
    enum State: Int, CaseIterable { case waiting, flowing, paused, pausedByPeer }

    let bytes: Int64
    /// The transfer's size in bytes, or nil for a stream.
    let total: Int64?
    let state: State
  }

  /// Why the shown transfer that changed last is waiting, or nil if it is not. The drop's status gives this
  /// reason while nothing moves.
  var delay: Delay?
  /// The number of unfinished transfers in each `Share.State`, indexed by raw value.
  private var counts: [Int] = Share.State.allCases.map { _ in 0 }
  private var streamCount: Int = 0
  private var arrivedCount: Int = 0
  private var bytes: Int64 = 0
  private var total: Int64 = 0
  /// The arrivals that no notification has covered yet: the first item's name and path, and their number.
  private var unannounced: (first: String, path: LocalPath?, count: Int)?
  private var meter = RateMeter()
  private var rate: Int64?
  private var lastChange: ContinuousClock.Instant
  private var lastProgress: ContinuousClock.Instant?
  private var lastReport: ContinuousClock.Instant?
  private var reported: QueueStatus?
  /// When `poll` must next be called, or nil if the drop's status cannot change with time alone.
  private(set) var nextPoll: ContinuousClock.Instant?

  init(at now: ContinuousClock.Instant) { lastChange = now }

  var openCount: Int { counts.reduce(0, +) }

  /// Replaces a transfer's contribution to the totals. Nil means that the transfer is not part of the drop.
  mutating func replace(_ old: Share?, with new: Share?, at now: ContinuousClock.Instant) {
    if let old { add(old, times: -1) }
    if let new { add(new, times: 1) }
    if new?.state == .flowing, old?.bytes != new?.bytes { lastProgress = now }
    noteChange(at: now)
  }

  /// Counts an item that has arrived. If `name` is given, the item is included in the next notification.
  mutating func noteArrival(
    of size: Int64, named name: String?, at path: LocalPath?, now: ContinuousClock.Instant
  ) {
    arrivedCount += 1
    bytes &+= size
    total &+= size
    lastProgress = now
    noteChange(at: now)
    guard let name else { return }
    unannounced = unannounced ?? (name, path, 0)
    unannounced?.count += 1
  }

  func status(of flow: Flow, with peer: Device, at now: ContinuousClock.Instant) -> QueueStatus {
    var status = QueueStatus(process: ThisProcess.id, direction: flow.direction, peer: peer)
    status.items = openCount + arrivedCount
    status.itemsDone = arrivedCount
    status.bytes = bytes
    status.total = streamCount > 0 ? nil : total
    if openCount > 0, count(.paused) + count(.pausedByPeer) == openCount {
      status.phase = .paused
      status.reason = count(.paused) > 0 ? nil : TransferStatus.pausedThere
    } else if status.isDone || isMoving(at: now) {
      status.phase = .active
      status.bytesPerSecond = rate
    } else {
      status.reason = delay?.message
    }
    return status
  }

  /// Updates the rate, and returns the events and the notification that are due. The drop has ended if the
  /// last event is `queueEnded`.
  mutating func poll(at flow: Flow, with peer: Device, now: ContinuousClock.Instant) -> (
    events: [Event], notice: Notice?
  ) {
    if !isMoving(at: now) { meter = RateMeter() }
    if openCount > 0 { rate = meter.record(bytes, at: now) }
    let status: QueueStatus = status(of: flow, with: peer, at: now)
    var events: [Event] = []
    // A drop of one item needs no `queue` events, since the item's own events show the same progress.
    if status != reported, status.items > 1 || reported != nil {
      reported = status
      lastReport = now
      events.append(.queue(status))
    }
    let isQuiet: Bool = now - lastChange >= KitLimits.dropGap && count(.flowing) == 0
    nextPoll = isQuiet ? nil : now + KitLimits.progressInterval
    guard isQuiet else { return (events, nil) }
    if status.isDone { events.append(.queueEnded(status)) }
    let notice: Notice? = unannounced.take().map {
      .arrival(from: peer, first: $0.first, count: $0.count, path: $0.path)
    }
    return (events, notice)
  }

  /// Returns whether the drop is making progress. Recent progress counts too, because small files arrive
  /// without ever being in the flowing state.
  private func isMoving(at now: ContinuousClock.Instant) -> Bool {
    if count(.flowing) > 0 { return true }
    guard let lastProgress else { return false }
    return now - lastProgress < KitLimits.dropGap
  }

  private func count(_ state: Share.State) -> Int { counts[state.rawValue] }

  /// Records the time of a change, and schedules a `poll` for one progress interval after the last report.
  /// Before the first report, a drop of several items is polled at once.
  private mutating func noteChange(at now: ContinuousClock.Instant) {
    lastChange = now
    let soonest: ContinuousClock.Instant =
      lastReport.map { $0 + KitLimits.progressInterval }
      ?? (openCount > 1 ? now : now + KitLimits.progressInterval)
    nextPoll = min(nextPoll ?? soonest, soonest)
  }

  private mutating func add(_ share: Share, times sign: Int) {
    counts[share.state.rawValue] += sign
    bytes &+= share.bytes &* Int64(sign)
    total &+= (share.total ?? 0) &* Int64(sign)
    if share.total == nil { streamCount += sign }
  }
}

extension Drop.Share {
  /// Returns nil if the transfer is not part of a drop. A transfer that was paused individually is left out,
  /// so that the drop of the remaining transfers can end.
  init?(of record: TransferRecord, in context: TransferContext) {
    let isWanted: Bool = record.wish == .go || record.wish == context.standingWish || record.attempt != nil
    guard record.stage != .idle, isWanted else { return nil }
    let state: State =
      if record.wish == .pause { .paused } else if record.isPausedByPeer {
        .pausedByPeer
      } else if record.isFlowing { .flowing } else { .waiting }
    self.init(bytes: record.bytes, total: record.size.bytes, state: state)
  }
}
