import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// One try at an offer with one device, in either direction and over any transport.
///
/// An attempt connects the `TransferTable` to the code that moves the bytes. It passes the table's commands
/// to `control`, and passes progress and results back to the table. The creator must call `finish`, which
/// stops the items that have no result and unregisters the attempt.
package final class Attempt: Sendable {
  private struct State {
    /// The items that have no result yet.
    var open: Set<ResourceID>
    /// The items that were cancelled or postponed, each with the error that it stops with.
    var withdrawals: [ResourceID: NearbyError] = [:]
    var gauges: [ResourceID: Gauge] = [:]
    /// Whether any item has made progress or ended.
    var hasBegun: Bool = false
    var outcome: HistoryRecord.Outcome?
    var isOver: Bool = false
  }

  /// The bytes and the speed of one item, and when they were last reported to the item's record.
  private struct Gauge {
    var bytes: Int64 = 0
    var meter = RateMeter()
    var lastReport: ContinuousClock.Instant?
  }

  /// The handle through which the code that moves the bytes is paused, resumed and cancelled.
  let control = Transfer()
  /// Whether a later attempt can resume the items. If so, a paused item leaves the attempt and frees its slot
  /// in the queue. If not, the attempt stays open while it is paused.
  let isResumable: Bool
  private let number: Int
  private let order: [ResourceID]
  private let ids: [ResourceID: TransferID]
  private let registry: TransferRegistry
  private let state: Watched<State>

  /// Creates and registers an attempt. Call this inside the `TransferRegistry.update` that begins the
  /// transfers, so that the attempt misses no command.
  init(_ number: Int, at items: [(ResourceID, TransferID)], isResumable: Bool, in registry: TransferRegistry)
  {
    self.number = number
    self.isResumable = isResumable
    self.registry = registry
    order = items.map { resource, _ in resource }
    ids = Dictionary(items) { first, _ in first }
    state = Watched(State(open: Set(order)))
    registry.parts.withLock { $0.attempts[number] = self }
  }

  /// Returns the handle for one item, or nil if the item is not in this attempt or no longer has a record.
  package func transfer(for item: ResourceID) -> TrackedTransfer? {
    guard let id = ids[item], let status = registry.read({ table in table.rows[id].map(table.status) }) else {
      return nil
    }
    return TrackedTransfer(item: item, id: id, attempt: self, firstStatus: status, registry: registry)
  }

  func includes(_ item: ResourceID) -> Bool { ids[item] != nil }

  // MARK: Steering

  /// Pauses, resumes, cancels or postpones one item.
  func steer(_ item: ResourceID, _ command: AttemptCommand) {
    switch command {
    case .cancel:
      withdraw(item, NearbyError(.cancelled, "the transfer was cancelled"))
    case .postpone:
      withdraw(item, Self.postponement)
    case .pause where isResumable:
      withdraw(item, Self.postponement)
    case .pause, .resume:
      // Only a whole attempt can be paused in place. If other items are still running, the paused items are
      // postponed instead.
      let open: [ResourceID] = state.update { state in state.open.filter { state.withdrawals[$0] == nil } }
      let paused: [ResourceID] = registry.read { table in
        open.filter { ids[$0].flatMap { table[$0] }?.wish == .pause }
      }
      if paused.count >= open.count {
        control.pause()
        return
      }
      for item in paused { withdraw(item, Self.postponement) }
      control.resume()
    }
  }

  /// Returns the error with which an item was cancelled or postponed, or nil if the item is still wanted.
  func withdrawal(of item: ResourceID) -> NearbyError? { state.update { $0.withdrawals[item] } }

  /// Runs `body`. If every open item is cancelled or postponed first, stops `body` and throws a `cancelled`
  /// error.
  package func unlessAllWithdrawn(_ body: @escaping @Sendable () async throws -> Void) async throws {
    try await interruptible(body) { [state] in
      try await state.wait { state in
        !state.open.isEmpty && state.open.allSatisfy { state.withdrawals[$0] != nil }
      }
      return NearbyError(.cancelled, "the transfer was cancelled")
    }
  }

  private static let postponement = NearbyError(
    .interrupted, "its attempt was stopped, and it will be tried again")

  private func withdraw(_ item: ResourceID, _ error: NearbyError) {
    state.update { $0.withdrawals[item] = error }
    guard error.code == .cancelled else {
      control.postpone(item: item)
      return
    }
    // An attempt that is paused in place reads nothing, so it must be cancelled as a whole.
    if order.count == 1, !isResumable { control.cancel() } else { control.cancel(item: item) }
  }

  // MARK: Reporting

  /// Records an item's progress, and passes it to the item's record at most once for each progress interval.
  /// If `bytes` is nil, the last count is repeated, which updates the rate of a stalled item. Does nothing
  /// once the item has a result.
  func advance(_ item: ResourceID, to bytes: Int64?) {
    let change: TransferChange? = state.update { state in
      guard state.open.contains(item) else { return nil }
      var gauge: Gauge = state.gauges[item] ?? Gauge()
      defer { state.gauges[item] = gauge }
      state.hasBegun = true
      gauge.bytes = bytes ?? gauge.bytes
      let now: ContinuousClock.Instant = .now
      if let last = gauge.lastReport, now - last < KitLimits.progressInterval { return nil }
      gauge.lastReport = now
      return .progressed(gauge.bytes, bytesPerSecond: gauge.meter.record(gauge.bytes, at: now))
    }
    if let change { apply([(item, change)]) }
  }

  /// Reports that an item is delayed but may continue. If `item` is nil, the delay is reported on the first
  /// open item.
  func wait(_ delay: Delay, for item: ResourceID? = nil) {
    guard let item = item ?? state.update({ order.first(where: $0.open.contains) }) else { return }
    state.update { $0.gauges[item] = nil }
    apply([(item, .delayed(delay))])
  }

  /// Applies the results of items to their records. Each is an `ended` or a `stopped` change, and only an
  /// item's first result counts.
  func reportResults(_ results: [(ResourceID, TransferChange)]) {
    let changes: [(ResourceID, TransferChange)] = state.update { state in
      var changes: [(ResourceID, TransferChange)] = []
      for (item, change) in results where state.open.remove(item) != nil {
        let gauge: Gauge? = state.gauges.removeValue(forKey: item)
        guard case .stopped = change else {
          state.hasBegun = true
          changes.append((item, change))
          continue
        }
        if let gauge { changes.append((item, .progressed(gauge.bytes, bytesPerSecond: nil))) }
        // A withdrawal replaces the reported error, except for the cancel of a resumable item. If the
        // connection broke first, the engine never acted on that cancel, and the inbox must still discard.
        let withdrawal: NearbyError? = state.withdrawals[item]
        if let withdrawal, !(isResumable && withdrawal.code == .cancelled) {
          changes.append((item, .stopped(withdrawal)))
        } else {
          changes.append((item, change))
        }
      }
      return changes
    }
    apply(changes)
  }

  /// Runs `body`, and meanwhile reports stalled items, the links in use and the other user's pauses. `delay`
  /// is reported if the attempt is slow to begin.
  func monitoring(unbegunAs delay: Delay?, _ body: () async throws -> Void) async rethrows {
    try await alongside { [self] in
      try await race(followPeer) {
        var carriers = CarrierWatch(self.control.carriers)
        let began: ContinuousClock.Instant = .now
        while true {
          try await Task.sleep(for: KitLimits.progressInterval)
          try await self.control.waitWhilePaused()
          let (moving, hasBegun): ([ResourceID], Bool) = self.state.update {
            (Array($0.gauges.keys), $0.hasBegun)
          }
          for item in moving { self.advance(item, to: nil) }
          carriers.show(on: moving.compactMap { self.ids[$0] }, in: self.registry)
          if let delay, !hasBegun, !self.control.isPeerAsking, .now - began >= KitLimits.silentWait {
            self.wait(delay)
          }
        }
      }
    } do: {
      try await body()
    }
  }

  /// Ends the attempt. Items that have no result stop with `error`. Returns once the changes are stored.
  func finish(after error: any Error = NearbyError(.interrupted, "it was cut short")) async {
    let open: [ResourceID] = state.update { state in order.filter(state.open.contains) }
    reportResults(open.map { ($0, .stopped(error)) })
    await registry.flush()
    registry.parts.withLock { $0.attempts[number] = nil }
    state.update { $0.isOver = true }
    registry.scheduleMemoryRelease()
  }

  func setOutcome(_ outcome: HistoryRecord.Outcome) { state.update { $0.outcome = outcome } }

  var hasOutcome: Bool { state.update { $0.outcome != nil } }

  /// Waits until the attempt has finished. Returns the outcome of the last item that ended, or nil if none
  /// ended.
  func outcome() async throws -> HistoryRecord.Outcome? {
    try await state.wait(until: \.isOver)
    return state.value.outcome
  }

  /// Updates the items' records when the other device asks its user for consent, or pauses or resumes the
  /// whole attempt.
  @Sendable private func followPeer() async {
    var isPaused: Bool = false
    for await _ in control.peerHolds {
      if control.isPeerAsking { wait(.awaitingConsent) }
      guard exchange(&isPaused, with: control.isPausedByPeer) != isPaused else { continue }
      apply(order.map { ($0, .noteReceived(isPaused ? .pause : .go)) })
    }
    if isPaused { apply(order.map { ($0, .disconnected) }) }
  }

  private func apply(_ changes: [(ResourceID, TransferChange)]) {
    guard !changes.isEmpty else { return }
    registry.update { table in
      for (item, change) in changes {
        if let id = ids[item] { table.apply(change, to: id, from: number) }
      }
    }
  }
}
