import FerryHome
import NearbyPlatform

/// Adds up each device's transfers and outbox items, and reports the sums while they change.
final class QueueMonitor: Sendable {
  private let transfers: TransferRegistry
  private let roles: Watched<[any ServiceRole]>
  private let events: EventFeed
  private let tracker: Locked<QueueTracker> = Locked(QueueTracker())

  init(transfers: TransferRegistry, roles: Watched<[any ServiceRole]>, events: EventFeed) {
    self.transfers = transfers
    self.roles = roles
    self.events = events
  }

  /// The queues that are not done.
  var unfinished: [QueueStatus] {
    let samples: [QueueStatus] = samples(beside: roles.value.backlog?.totals ?? []).filter { !$0.isDone }
    return tracker.withLock { samples.map($0.measured) }
  }

  /// Works until cancelled, and sleeps while nothing moves.
  @Sendable func run() async {
    try? await report()
    sample(beside: roles.value.backlog?.totals ?? [])
    tracker.withLock { $0.endAll() }.forEach(events.report)
  }

  private func report() async throws {
    while true {
      let backlog: (any Backlog)? = roles.value.backlog
      let totals: [QueueTotals] = backlog?.totals ?? []
      sample(beside: totals)
      let (isAtRest, hasReported): (Bool, Bool) = tracker.withLock { ($0.isAtRest, $0.hasReported) }
      if hasReported { try await Task.sleep(for: KitLimits.progressInterval) }
      guard isAtRest || !hasReported else { continue }
      try await within(isAtRest ? nil : KitLimits.progressInterval) {
        try await race(self.events.waitForNews) {
          guard let backlog else { try await untilCancelled() }
          try await backlog.waitForTotals(otherThan: totals)
        }
      }
    }
  }

  private func sample(beside outbox: [QueueTotals]) {
    let endings: [QueueStatus] = events.takeNews().map {
      QueueStatus(process: ThisProcess.id, direction: $0.direction, peer: $0.peer)
    }
    let samples: [QueueStatus] = samples(beside: outbox)
    tracker.withLock { $0.events(for: samples, endings: endings, at: .now) }.forEach(events.report)
  }

  private func samples(beside outbox: [QueueTotals]) -> [QueueStatus] {
    let inHand: [Flow: [TransferStatus]] = Dictionary(grouping: transfers.all.map(\.status), by: \.flow)
    var queues: [Flow: QueueStatus] = [:]
    for totals in transfers.totals {
      var queue: QueueStatus = QueueStatus(
        process: ThisProcess.id, direction: totals.direction, peer: totals.peer)
      (queue.items, queue.itemsDone, queue.bytes, queue.total) = (
        totals.items, totals.itemsDone, totals.bytes, totals.total
      )
      queues[queue.flow] = queue
    }
    // The outbox also knows the items that it has not handed over.
    for totals in outbox {
      var queue: QueueStatus = QueueStatus(process: ThisProcess.id, direction: .outgoing, peer: totals.peer)
      let flying: Int64 = inHand[queue.flow]?.reduce(0) { $0 &+ $1.bytes } ?? 0
      (queue.items, queue.itemsDone, queue.total) = (totals.items, totals.itemsDone, totals.total)
      queue.bytes = min(totals.bytes &+ flying, totals.total)
      if totals.isPaused { queue.phase = .paused }
      queues[queue.flow] = queue
    }
    return queues.values.map { $0.showing(inHand[$0.flow] ?? []) }
  }
}

extension QueueStatus {
  /// A queue moves if any of its transfers does. Otherwise one of them says why not.
  fileprivate func showing(_ transfers: [TransferStatus]) -> QueueStatus {
    let phases: [TransferStatus.Phase] = [.active, .paused, .waiting]
    guard phase != .paused,
      let telling = phases.lazy.compactMap({ phase in transfers.first { $0.phase == phase } }).first
    else { return self }
    var queue: QueueStatus = self
    (queue.phase, queue.reason) = (telling.phase, telling.reason)
    return queue
  }
}
