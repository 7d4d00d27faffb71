import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// A transfer as its user sees and steers it, from the offer to the end, over any number of attempts.
package final class TrackedTransfer: Sendable {
  struct State {
    /// Its phase is what it would be without a pause.
    var status: TransferStatus
    var consent: Consent?
    /// Set by the first call of `end`.
    var ending: TransferEnding?
    /// Whether that ending has been recorded and reported.
    var isOver: Bool = false
    fileprivate var cancellationReason: String?
    fileprivate var wasAnnounced: Bool = false
    fileprivate var meter: RateMeter = RateMeter()
    fileprivate var lastReport: ContinuousClock.Instant = .now
    fileprivate var waitTopic: String?
  }

  let state: Watched<State>
  /// Whether it is paused or cancelled is kept here alone, where the engine sees it too.
  private let control: Transfer = Transfer()
  private let registry: TransferRegistry

  init(_ status: TransferStatus, in registry: TransferRegistry) {
    state = Watched(State(status: status))
    self.registry = registry
  }

  package var status: TransferStatus { shown(state.value) }
  package var isPaused: Bool { control.isPaused }
  package var isCancelled: Bool { control.isCancelled }

  // MARK: Reporting

  /// Records progress, and reports it a few times a second.
  package func advance(to bytes: Int64) {
    change { state in
      let now: ContinuousClock.Instant = .now
      let before: TransferStatus = state.status
      state.status.bytes = bytes
      if before.phase != .active {
        (state.status.phase, state.status.reason, state.meter, state.waitTopic) = (
          .active, nil, RateMeter(), nil
        )
      } else if now - state.lastReport < KitLimits.progressInterval {
        return nil
      }
      state.lastReport = now
      state.status.bytesPerSecond = state.meter.record(bytes, at: now)
      return before.phase != .active
        ? .started(shown(state)) : state.status == before ? nil : .progress(shown(state))
    }
  }

  /// Says that the transfer is held up but may go on.
  ///
  /// Of several waits in a row on one topic only the first is reported, since retries would repeat it.
  package func wait(because reason: String, topic: String? = nil, unlessStarted: Bool = false) {
    change { state in
      if unlessStarted && state.status.phase == .active { return nil }
      (state.status.phase, state.status.reason, state.status.bytesPerSecond) = (.waiting, reason, nil)
      return exchange(&state.waitTopic, with: topic ?? reason) == topic ?? reason
        ? nil : .waiting(shown(state))
    }
  }

  /// Makes a change and reports the event that it returns, unless the transfer has ended.
  /// Reporting never blocks, so doing it under the lock keeps the events in order.
  func change(_ body: (inout State) -> Event?) {
    state.update { state in
      guard state.ending == nil, let event = body(&state) else { return }
      state.wasAnnounced = true
      registry.report(event)
    }
  }

  /// Runs one attempt of the engine, and reports its progress.
  func attempt<Result>(_ body: (Transfer) async throws -> Result) async rethrows -> Result {
    control.beginAttempt()
    defer { if control.progress.hasStarted { advance(to: control.progress.bytes) } }
    return try await alongside { [self] in
      for await _ in control.updates { break }
      // Sampling, unlike following the updates, also shows a stall.
      while control.progress.hasStarted {
        advance(to: control.progress.bytes)
        try await Task.sleep(for: KitLimits.progressInterval)
        try await control.waitWhilePaused()
      }
    } do: {
      try await body(control)
    }
  }

  private func shown(_ state: State) -> TransferStatus {
    var shown: TransferStatus = state.status
    if isPaused { (shown.phase, shown.reason, shown.bytesPerSecond) = (.paused, nil, nil) }
    return shown
  }

  // MARK: Steering

  /// Returns at once if the transfer is not paused, and also when it is cancelled.
  package func waitWhilePaused() async throws {
    if isPaused { try await race(control.waitWhilePaused, waitUntilCancelled) }
  }

  @Sendable package func waitUntilCancelled() async throws { try await control.waitUntilCancelled() }

  /// Runs `body`, and throws `NearbyError.Code.cancelled` if the user cancels the transfer meanwhile.
  package func unlessCancelled<Result: Sendable>(_ body: @escaping @Sendable () async throws -> Result)
    async throws -> Result
  {
    try await control.unlessCancelled(isWhole: false, body)
  }

  /// Whether the command applied.
  @discardableResult
  func steer(_ steering: Steering, reason: String = "cancelled on this device") -> Bool {
    var applies: Bool = false
    change { state in
      applies = !isCancelled && steering.applies(to: shown(state))
      guard applies else { return nil }
      switch steering {
      case .accept, .decline: state.consent = steering == .accept ? .accept : .decline
      case .cancel:
        state.cancellationReason = reason
        control.cancel()
      case .pause, .resume:
        state.meter = RateMeter()
        if steering == .pause { control.pause() } else { control.resume() }
        return steering == .pause ? .paused(shown(state)) : .resumed(shown(state))
      }
      return nil
    }
    return applies
  }

  // MARK: Ending

  package func fail(_ reason: String) async { await end(.failed(reason)) }
  package func endCancelled(_ reason: String) async { await end(.cancelled(reason)) }
  /// For a download, which has no receipt.
  package func endDelivered() async { await end(.delivered(Receipt(bytes: status.bytes))) }

  func end(with error: any Error) async {
    await end(isCancelled ? .cancelled("\(error)") : TransferEnding(error))
  }

  /// Only the first call counts.
  func end(_ ending: TransferEnding) async {
    var ending: TransferEnding = ending
    // The last progress report shows the whole, also of a stream and of files that were there already.
    change { state in
      guard let bytes = ending.bytes else { return nil }
      (state.status.bytes, state.status.total) = (bytes, state.status.total ?? bytes)
      return state.status.phase == .active ? .progress(state.status) : nil
    }
    let last: State? = state.update { state in
      guard state.ending == nil else { return nil }
      if case .cancelled = ending, let reason = state.cancellationReason { ending = .cancelled(reason) }
      state.ending = ending
      return state
    }
    guard let last else { return }
    await registry.conclude(last.status, as: ending, quietly: ending.outcome == nil && !last.wasAnnounced)
    state.update { $0.isOver = true }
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
