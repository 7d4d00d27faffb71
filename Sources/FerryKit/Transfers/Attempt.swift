import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// One try at a list of transfers with one device, in either direction and by any protocol.
///
/// It stands between the table and whatever moves the bytes: halts go down to `control`, and progress and
/// results go up. Whoever makes one must `finish` it, which hands back the transfers that have not ended.
package final class Attempt: Sendable {
  private struct State {
    var open: Set<ResourceID>
    var withdrawals: [ResourceID: NearbyError] = [:]
    var gauges: [ResourceID: Gauge] = [:]
    var hasBegun: Bool = false
    var outcome: HistoryRecord.Outcome?
    var isOver: Bool = false
  }

  private struct Gauge {
    var bytes: Int64 = 0
    var meter = RateMeter()
    var lastReport: ContinuousClock.Instant?
  }

  let control = Transfer()
  /// A transfer that can resume is paused by ending its attempt, and so takes no place in a queue. Any other is held.
  let isResumable: Bool
  private let number: Int
  private let order: [ResourceID]
  private let ids: [ResourceID: TransferID]
  private let registry: TransferRegistry
  private let state: Watched<State>

  /// Make it inside the `update` in which its transfers began, so that it misses no halt.
  init(_ number: Int, at items: [(ResourceID, TransferID)], isResumable: Bool, in registry: TransferRegistry)
  {
    self.number = number
    self.isResumable = isResumable
    self.registry = registry
    order = items.map(\.0)
    ids = Dictionary(items) { first, _ in first }
    state = Watched(State(open: Set(order)))
    registry.parts.withLock { $0.attempts[number] = self }
  }

  package func transfer(for item: ResourceID) -> TrackedTransfer? {
    guard let id = ids[item], let status = registry.read({ table in table.rows[id].map(table.status) }) else {
      return nil
    }
    return TrackedTransfer(item: item, id: id, attempt: self, firstStatus: status, registry: registry)
  }

  func includes(_ item: ResourceID) -> Bool { ids[item] != nil }

  // MARK: Steering

  func halt(_ item: ResourceID, _ halt: Halt) {
    switch halt {
    case .cancel:
      withdraw(item, NearbyError(.cancelled, "the transfer was cancelled"))
    case .putOff:
      withdraw(item, Self.postponement)
    case .pause where isResumable:
      withdraw(item, Self.postponement)
    case .pause, .resume:
      // Only a whole attempt can be held, so a paused item that has company leaves it.
      let open: [ResourceID] = state.update { state in state.open.filter { state.withdrawals[$0] == nil } }
      let paused: [ResourceID] = registry.read { table in
        open.filter { ids[$0].flatMap { table[$0] }?.wish == .pause }
      }
      guard paused.count < open.count else { return control.pause() }
      for item in paused { withdraw(item, Self.postponement) }
      control.resume()
    }
  }

  func withdrawal(of item: ResourceID) -> NearbyError? { state.update { $0.withdrawals[item] } }

  /// Runs `body`, and throws `NearbyError.Code.cancelled` once no item is wanted any more.
  package func unlessAllWithdrawn(_ body: @escaping @Sendable () async throws -> Void) async throws {
    try await interruptible(body) { [state] in
      try await state.wait { state in
        !state.open.isEmpty && state.open.allSatisfy { state.withdrawals[$0] != nil }
      }
      return NearbyError(.cancelled, "the transfer was cancelled")
    }
  }

  private static let postponement = NearbyError(.interrupted, "it was put off until later")

  private func withdraw(_ item: ResourceID, _ error: NearbyError) {
    state.update { $0.withdrawals[item] = error }
    guard error.code == .cancelled else { return control.postpone(item: item) }
    // An attempt that is held reads nothing, and must end as a whole.
    if order.count == 1, !isResumable { control.cancel() } else { control.cancel(item: item) }
  }

  // MARK: Reporting

  /// Records progress, and passes it on a few times a second.
  func advance(_ item: ResourceID, to bytes: Int64?) {
    let change: TransferChange? = state.update { state in
      guard state.open.contains(item) else { return nil }
      var gauge: Gauge = state.gauges[item] ?? Gauge()
      defer { state.gauges[item] = gauge }
      state.hasBegun = true
      gauge.bytes = bytes ?? gauge.bytes
      let now: ContinuousClock.Instant = .now
      guard gauge.lastReport.map({ now - $0 >= KitLimits.progressInterval }) ?? true else { return nil }
      gauge.lastReport = now
      return .progressed(gauge.bytes, bytesPerSecond: gauge.meter.record(gauge.bytes, at: now))
    }
    if let change { apply([(item, change)]) }
  }

  /// Says that an item is held up but may go on. Without `item`, the first one speaks for all.
  func wait(_ delay: Delay, for item: ResourceID? = nil) {
    guard let item = item ?? state.update({ order.first(where: $0.open.contains) }) else { return }
    state.update { $0.gauges[item] = nil }
    apply([(item, .delayed(delay))])
  }

  /// Takes in how items ended, or why they did not. Only the first word on each counts.
  func settle(_ results: [(ResourceID, TransferChange)]) {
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
        // If the link broke first, the engine has not acted on a cancel, and the inbox must still be asked.
        let withdrawal: NearbyError? = state.withdrawals[item]
        let isInDoubt: Bool = isResumable && withdrawal?.code == .cancelled
        changes.append((item, isInDoubt ? change : withdrawal.map(TransferChange.stopped) ?? change))
      }
      return changes
    }
    apply(changes)
  }

  /// Runs `body` while what does not come as progress is shown too: a stall, the carriers, and the other user.
  func watching(unbegunAs delay: Delay?, _ body: () async throws -> Void) async rethrows {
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

  /// `error` stands for the items that have had no word.
  func finish(after error: any Error = NearbyError(.interrupted, "it was cut short")) async {
    let open: [ResourceID] = state.update { state in order.filter(state.open.contains) }
    settle(open.map { ($0, .stopped(error)) })
    await registry.flush()
    registry.parts.withLock { $0.attempts[number] = nil }
    state.update { $0.isOver = true }
    registry.noteRelease()
  }

  func note(_ outcome: HistoryRecord.Outcome) { state.update { $0.outcome = outcome } }

  var hasOutcome: Bool { state.update { $0.outcome != nil } }

  /// Waits until it is over. Returns how its last item ended, if one did.
  func outcome() async throws -> HistoryRecord.Outcome? {
    try await state.wait(until: \.isOver)
    return state.value.outcome
  }

  /// The engine tells of a pause that holds the attempt in place.
  @Sendable private func followPeer() async {
    var isPaused: Bool = false
    for await _ in control.peerHolds {
      if control.isPeerAsking { wait(.awaitingConsent) }
      guard exchange(&isPaused, with: control.isPausedByPeer) != isPaused else { continue }
      apply(order.map { ($0, .heard(isPaused ? .pause : .go)) })
    }
    if isPaused { apply(order.map { ($0, .disconnected) }) }
  }

  private func apply(_ changes: [(ResourceID, TransferChange)]) {
    guard !changes.isEmpty else { return }
    registry.update { table in
      for (item, change) in changes { ids[item].map { table.apply(change, to: $0, from: number) } }
    }
  }
}
