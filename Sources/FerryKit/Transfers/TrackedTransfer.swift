import FerryHome
import NearbyPlatform
import NearbyResources

/// A transfer as its user sees and steers it, from the offer to the end, over any number of attempts.
package final class TrackedTransfer: Sendable {
  struct State {
    /// Its phase is what it would be without a pause.
    var status: TransferStatus
    var isPaused: Bool = false
    var consent: Consent?
    /// Why this side cancelled it.
    var cancellation: String?
    var outcome: HistoryRecord.Outcome?
    var isEnded: Bool = false
    var wasAnnounced: Bool = false
    fileprivate var meter: RateMeter = RateMeter()
    fileprivate var lastReport: ContinuousClock.Instant = .now
    fileprivate var waitTopic: String?
    fileprivate var steer: (@Sendable (Steering) -> Void)?

    fileprivate var shown: TransferStatus {
      guard isPaused else { return status }
      var shown: TransferStatus = status
      (shown.phase, shown.reason, shown.bytesPerSecond) = (.paused, nil, nil)
      return shown
    }
  }

  let state: Watched<State>
  let registry: TransferRegistry
  /// Events and steering leave in the order of the changes behind them.
  private let order: Locked<Void> = Locked(())

  init(_ status: TransferStatus, in registry: TransferRegistry) {
    state = Watched(State(status: status))
    self.registry = registry
  }

  package var status: TransferStatus { state.value.shown }
  package var isPaused: Bool { state.value.isPaused }
  package var isCancelled: Bool { state.value.cancellation != nil }

  // MARK: Reporting

  /// Records progress, and reports it a few times a second.
  package func advance(to bytes: Int64) {
    change { state in
      let now: ContinuousClock.Instant = .now
      let before: TransferStatus = state.status
      state.status.bytes = bytes
      if before.phase != .active {
        (state.status.phase, state.status.reason, state.meter) = (.active, nil, RateMeter())
        state.status.bytesPerSecond = state.meter.record(bytes, at: now)
        (state.lastReport, state.waitTopic) = (now, nil)
        return .started(state.shown)
      }
      guard now - state.lastReport >= KitLimits.progressInterval else { return nil }
      state.lastReport = now
      state.status.bytesPerSecond = state.meter.record(bytes, at: now)
      return state.status == before ? nil : .progress(state.shown)
    }
  }

  /// Says that the transfer is held up but may go on.
  ///
  /// Of several waits in a row on one topic only the first is reported, since retries would repeat it.
  package func wait(because reason: String, topic: String? = nil, unlessStarted: Bool = false) {
    let topic: String = topic ?? reason
    change { state in
      if unlessStarted && state.status.phase == .active { return nil }
      (state.status.phase, state.status.reason, state.status.bytesPerSecond) = (.waiting, reason, nil)
      defer { state.waitTopic = topic }
      return state.waitTopic == topic ? nil : .waiting(state.shown)
    }
  }

  /// Makes a change and reports the event it returns, unless the transfer has ended.
  func change(_ body: (inout State) -> Event?) {
    order.withLock { _ in
      let event: Event? = state.update { state in
        guard !state.isEnded, let event = body(&state) else { return nil }
        state.wasAnnounced = true
        return event
      }
      if let event { registry.report(event) }
    }
  }

  /// Runs one attempt of the engine, mirroring its progress here and our steering there.
  func attempt<Result>(_ body: (Transfer) async throws -> Result) async rethrows -> Result {
    let transfer: Transfer = Transfer()
    onSteering { steering in
      if steering == .cancel { transfer.cancel() } else if steering == .pause { transfer.pause() }
      if steering == .resume { transfer.resume() }
    }
    defer { if transfer.progress.hasStarted { advance(to: transfer.progress.bytes) } }
    return try await alongside {
      for await _ in transfer.updates { break }
      // Sampling, unlike following the updates, also shows a stall.
      while transfer.progress.hasStarted, !Task.isCancelled {
        self.advance(to: transfer.progress.bytes)
        try await Task.sleep(for: KitLimits.progressInterval)
        try await self.state.wait { !$0.isPaused }
      }
    } do: {
      try await body(transfer)
    }
  }

  // MARK: Steering

  /// Tells `handler` of each cancel, pause and resume, starting with any that came before.
  /// The handler must not call back into this transfer before it returns, except to read.
  package func onSteering(_ handler: @escaping @Sendable (Steering) -> Void) {
    order.withLock { _ in
      state.update { $0.steer = handler }
      if isCancelled { handler(.cancel) } else if isPaused { handler(.pause) }
    }
  }

  /// Returns at once if the transfer is not paused, and also when it is cancelled.
  package func waitWhilePaused() async throws {
    try await state.wait { !$0.isPaused || $0.cancellation != nil }
  }

  func waitUntilCancelled() async throws { try await state.wait { $0.cancellation != nil } }

  /// Whether the command applied.
  @discardableResult
  func steer(_ steering: Steering, reason: String = "cancelled on this device") -> Bool {
    order.withLock { _ in
      let applies: Bool = state.update { state in
        guard !state.isEnded, state.cancellation == nil, steering.applies(to: state.shown) else {
          return false
        }
        switch steering {
        case .accept, .decline: state.consent = steering == .accept ? .accept : .decline
        case .cancel: state.cancellation = reason
        case .pause, .resume: (state.isPaused, state.meter) = (steering == .pause, RateMeter())
        }
        return true
      }
      guard applies else { return false }
      if steering != .accept && steering != .decline { state.value.steer?(steering) }
      if steering == .pause { registry.report(.paused(status)) }
      if steering == .resume { registry.report(.resumed(status)) }
      return true
    }
  }

  /// Ends the transfer, if nothing has yet, and reports the events made from its last status.
  func close(as outcome: HistoryRecord.Outcome?, _ events: (TransferStatus) -> [Event]) -> TransferStatus? {
    order.withLock { _ in
      let last: TransferStatus? = state.update { state in
        guard !state.isEnded else { return nil }
        (state.isEnded, state.outcome, state.steer) = (true, outcome, nil)
        return state.status
      }
      guard let last else { return nil }
      registry.remove(last.id)
      events(last).forEach(registry.report)
      return last
    }
  }
}

extension Steering {
  func applies(to transfer: TransferStatus) -> Bool {
    switch self {
    case .accept, .decline: transfer.phase == .offered
    case .cancel: true
    case .pause: transfer.phase == .active || transfer.phase == .waiting
    case .resume: transfer.phase == .paused
    }
  }
}
