import FerryHome

/// Turns samples of the queues into `queue` and `queueEnded` events.
struct QueueTracker {
  private struct Entry {
    var status: QueueStatus
    var meter: RateMeter = RateMeter()
    var lastChange: ContinuousClock.Instant
    var reported: QueueStatus?
  }

  private var entries: [Flow: Entry] = [:]

  /// Whether nothing will change but by an event or a change in the outbox.
  var isAtRest: Bool { entries.values.allSatisfy { !$0.status.isDone && $0.status.phase != .active } }
  /// Whether the readers know of some queue. Until then each event is worth a look, so that they soon do.
  var hasReported: Bool { entries.values.contains { $0.reported != nil } }

  /// A sample with what only time can tell: the rate, and that small files flow although none is in flight.
  func measured(_ sample: QueueStatus) -> QueueStatus {
    guard let known = entries[sample.flow]?.status, known.phase == .active, sample.phase != .paused else {
      return sample
    }
    var status: QueueStatus = sample
    (status.phase, status.reason, status.bytesPerSecond) = (.active, nil, known.bytesPerSecond)
    return status
  }

  /// `endings` has an empty queue for each flow in which an item has ended since the last call.
  mutating func events(for samples: [QueueStatus], endings: [QueueStatus], at now: ContinuousClock.Instant)
    -> [Event]
  {
    let current: [Flow: QueueStatus] = Dictionary(samples.map { ($0.flow, $0) }) { first, _ in first }
    for status in endings + samples.filter({ !$0.isDone }) where entries[status.flow] == nil {
      entries[status.flow] = Entry(status: status, lastChange: now)
    }
    for status in endings { entries[status.flow]?.lastChange = now }
    var events: [Event] = []
    for (flow, var entry) in entries {
      update(&entry, to: current[flow], at: now)
      if entry.status != entry.reported, entry.status.items > 1 || entry.reported != nil {
        entry.reported = entry.status
        events.append(.queue(entry.status))
      }
      let isOver: Bool = entry.status.isDone && now - entry.lastChange >= KitLimits.jobGap
      if isOver { events.append(.queueEnded(entry.status)) }
      entries[flow] = isOver ? nil : entry
    }
    return events
  }

  /// For a service that stops.
  mutating func endAll() -> [Event] { exchange(&entries, with: [:]).values.map { .queueEnded($0.status) } }

  /// Without a sample, all that was left has been cancelled or has failed.
  private func update(_ entry: inout Entry, to sample: QueueStatus?, at now: ContinuousClock.Instant) {
    let before: QueueStatus = entry.status
    var status: QueueStatus = sample ?? before
    if sample == nil { (status.items, status.total) = (status.itemsDone, status.bytes) }
    let hasMoved: Bool = (status.bytes, status.itemsDone) != (before.bytes, before.itemsDone)
    if hasMoved { entry.lastChange = now }
    let isFlowing: Bool = hasMoved || (before.phase == .active && now - entry.lastChange < KitLimits.jobGap)
    if status.phase == .waiting, isFlowing { (status.phase, status.reason) = (.active, nil) }
    if status.isDone {
      (status.phase, status.reason, status.bytesPerSecond) = (.active, nil, before.bytesPerSecond)
    } else {
      if before.phase != .active || status.bytes < before.bytes / 2 { entry.meter = RateMeter() }
      status.bytesPerSecond = status.phase == .active ? entry.meter.record(status.bytes, at: now) : nil
    }
    entry.status = status
  }
}
