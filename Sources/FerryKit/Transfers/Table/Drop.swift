import FerryHome
import NearbyPlatform

/// All that goes to one device, or comes from it, in one go: "these 600 photos".
///
/// It is the only place where progress is added up. The bar, the summary and the notification all come from it.
struct Drop {
  /// What one transfer that has not ended adds to its drop.
  struct Share: Equatable {
    enum State: Int, CaseIterable { case waiting, flowing, paused, pausedByPeer }

    let bytes: Int64
    let total: Int64?
    let state: State
  }

  var delay: Delay?
  private var counts: [Int] = Share.State.allCases.map { _ in 0 }
  private var streams: Int = 0
  private var arrived: Int = 0
  private var bytes: Int64 = 0
  private var total: Int64 = 0
  /// The arrivals that no notification has told of.
  private var unannounced: (first: String, path: LocalPath?, count: Int)?
  private var meter = RateMeter()
  private var rate: Int64?
  private var lastChange: ContinuousClock.Instant
  private var lastMove: ContinuousClock.Instant?
  private var lastLook: ContinuousClock.Instant?
  private var reported: QueueStatus?
  /// When `look` is due. Nil while nothing can change by itself.
  private(set) var nextLook: ContinuousClock.Instant?

  init(at now: ContinuousClock.Instant) { lastChange = now }

  var openCount: Int { counts.reduce(0, +) }

  mutating func replace(_ old: Share?, with new: Share?, at now: ContinuousClock.Instant) {
    if let old { add(old, times: -1) }
    if let new { add(new, times: 1) }
    if new?.state == .flowing, old?.bytes != new?.bytes { lastMove = now }
    noteChange(at: now)
  }

  /// With a `name`, the arrival is worth a notification.
  mutating func noteArrival(
    of size: Int64, named name: String?, at path: LocalPath?, now: ContinuousClock.Instant
  ) {
    arrived += 1
    bytes &+= size
    total &+= size
    lastMove = now
    noteChange(at: now)
    guard let name else { return }
    unannounced = unannounced ?? (name, path, 0)
    unannounced?.count += 1
  }

  func status(of flow: Flow, with peer: Device, at now: ContinuousClock.Instant) -> QueueStatus {
    var status = QueueStatus(process: ThisProcess.id, direction: flow.direction, peer: peer)
    status.items = openCount + arrived
    status.itemsDone = arrived
    status.bytes = bytes
    status.total = streams > 0 ? nil : total
    if openCount > 0, count(.paused) + count(.pausedByPeer) == openCount {
      status.phase = .paused
      status.reason = count(.paused) > 0 ? nil : TransferStatus.pausedThere
    } else if status.isDone || isMoving(at: now) {
      status.phase = .active
      status.bytesPerSecond = rate
    } else {
      status.reason = delay?.words
    }
    return status
  }

  /// Returns what to report. The drop is over when that includes `queueEnded`.
  mutating func look(at flow: Flow, with peer: Device, now: ContinuousClock.Instant) -> (
    events: [Event], notice: Notice?
  ) {
    if !isMoving(at: now) { meter = RateMeter() }
    if openCount > 0 { rate = meter.record(bytes, at: now) }
    let status: QueueStatus = status(of: flow, with: peer, at: now)
    var events: [Event] = []
    if status != reported, status.items > 1 || reported != nil {
      reported = status
      lastLook = now
      events.append(.queue(status))
    }
    let isQuiet: Bool = now - lastChange >= KitLimits.jobGap && count(.flowing) == 0
    nextLook = isQuiet ? nil : now + KitLimits.progressInterval
    guard isQuiet else { return (events, nil) }
    if status.isDone { events.append(.queueEnded(status)) }
    let notice: Notice? = unannounced.take().map {
      .arrival(from: peer, first: $0.first, count: $0.count, path: $0.path)
    }
    return (events, notice)
  }

  /// Small files flow although none of them is ever seen in flight.
  private func isMoving(at now: ContinuousClock.Instant) -> Bool {
    count(.flowing) > 0 || lastMove.map { now - $0 < KitLimits.jobGap } == true
  }

  private func count(_ state: Share.State) -> Int { counts[state.rawValue] }

  private mutating func noteChange(at now: ContinuousClock.Instant) {
    lastChange = now
    let soonest: ContinuousClock.Instant =
      lastLook.map { $0 + KitLimits.progressInterval }
      ?? (openCount > 1 ? now : now + KitLimits.progressInterval)
    nextLook = min(nextLook ?? soonest, soonest)
  }

  private mutating func add(_ share: Share, times sign: Int) {
    counts[share.state.rawValue] += sign
    bytes &+= share.bytes &* Int64(sign)
    total &+= (share.total ?? 0) &* Int64(sign)
    if share.total == nil { streams += sign }
  }
}

extension Drop.Share {
  /// Nil if the transfer is no part of a drop. One that was paused by itself must not keep the others' from ending.
  init?(of record: TransferRecord, in world: Circumstances) {
    let isWanted: Bool = record.wish == .go || record.wish == world.standingWish || record.attempt != nil
    guard record.stage != .idle, isWanted else { return nil }
    let moving: State = record.isPausedByPeer ? .pausedByPeer : record.isFlowing ? .flowing : .waiting
    self.init(bytes: record.bytes, total: record.size.bytes, state: record.wish == .pause ? .paused : moving)
  }
}
