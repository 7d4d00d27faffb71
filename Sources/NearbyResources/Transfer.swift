import Nearby
import NearbyPlatform
import NearbyWire

/// A handle that shows the progress of one transfer, and pauses, resumes or cancels it.
///
/// Pass it to `Session.send` or `ResourceOffer.accept`, and pass the same handle to each attempt at the
/// transfer. Any thread may use it.
public final class Transfer: Sendable {
  /// How far a transfer has come, as counted by the receiver.
  public struct Progress: Equatable, Sendable {
    /// The number of content bytes that the receiver holds, including the bytes kept from earlier attempts.
    public internal(set) var bytes: Int64 = 0
    /// The size of the resource in bytes, or nil if the size is not known, as for a stream.
    public internal(set) var total: Int64?
    /// Whether the offer has been accepted.
    public internal(set) var hasStarted: Bool = false

    /// Creates a progress value from its parts, for tests and previews.
    public init(bytes: Int64 = 0, total: Int64? = nil, hasStarted: Bool = false) {
      self.bytes = bytes
      self.total = total
      self.hasStarted = hasStarted
    }
  }

  /// A request by this side to stop one item of an offer, with the error that the item fails with.
  struct Withdrawal: Sendable {
    let item: ResourceID
    let error: NearbyError
  }

  private struct State {
    var progress = Progress()
    var isPaused: Bool = false
    var isCancelled: Bool = false
    /// Whether the `updates` stream has ended.
    var isOver: Bool = false
    var onCancel: (@Sendable () -> Void)?
  }

  private let state = Watched<State>(State())

  /// Whether the peer is running, has paused, or is asking its user. It is `.running` between attempts.
  let peerHold = Watched<HoldReason>(.running)
  /// The links and devices that have carried the transfer's content, over all attempts.
  package let carriers = CarrierLog()
  /// Every withdrawal so far. The list only grows, so a reader remembers how many it has handled.
  private let withdrawn = Watched<[Withdrawal]>([])

  /// Creates a handle to pass to `send` or `accept`.
  public init() {}

  deinit { finish() }

  /// The latest progress of the transfer.
  public var progress: Progress { state.value.progress }

  /// A stream of the latest progress. It yields when the transfer starts, and then up to twenty times a
  /// second.
  ///
  /// The stream ends when the transfer is delivered or fails, when this handle is released, or when the
  /// reading task is cancelled. It stays open for the next attempt if an attempt's task is cancelled, or if
  /// an attempt throws `.connectionLost`, `.interrupted`, `.noSpace` or `.storage`. Receiving a stream, or
  /// with `accept(transfer:writingTo:)`, cannot resume, so there any error ends it.
  public var updates: AsyncStream<Progress> {
    let lastYielded = Locked<Progress>(Progress())
    return AsyncStream { [state] in
      let last: Progress = lastYielded.withLock { $0 }
      let next: Progress? = try? await state.first { (state) -> Progress? in
        state.progress != last || state.isOver ? state.progress : nil
      }
      lastYielded.withLock { $0 = next ?? last }
      return next == last ? nil : next
    }
  }

  /// Cancels the transfer and discards what has arrived. Both sides throw `NearbyError.Code.cancelled`. What
  /// the receiver is already moving into its inbox is still delivered.
  ///
  /// If the connection is down, the peer is notified when the session reconnects. To stop a transfer and keep
  /// what has arrived, cancel its task instead.
  public func cancel() {
    let action: (@Sendable () -> Void)? = state.update { state in
      state.isCancelled = true
      return state.onCancel.take()
    }
    action?()
  }

  /// Pauses the transfer until `resume` is called. Other traffic in the session continues.
  public func pause() { state.update { $0.isPaused = true } }

  /// Ends this side's `pause`. It does not end a pause by the peer, or restart a transfer that has failed.
  public func resume() { state.update { $0.isPaused = false } }

  package var isPaused: Bool { state.value.isPaused }
  package var isCancelled: Bool { state.value.isCancelled }

  /// Whether an attempt was accepted and the transfer has not ended, so that a new attempt would resume it.
  var isCutOff: Bool { state.value.progress.hasStarted && !state.value.isOver }

  /// Sets the action that `cancel` runs once, replacing any earlier action. If the transfer is already
  /// cancelled, the action runs at once.
  func whenCancelled(_ action: (@Sendable () -> Void)?) {
    state.update { $0.onCancel = action }
    if isCancelled { cancel() }
  }

  package func waitUntilCancelled() async throws { try await state.wait(until: \.isCancelled) }

  /// Resets the progress, so that `progress.hasStarted` refers to the next attempt and not to an earlier
  /// attempt.
  package func beginAttempt() {
    state.update {
      $0.progress = Progress()
      $0.isOver = false
    }
  }

  /// Runs `body` as one attempt, and then ends the `updates` stream. The stream stays open if `isResumable`
  /// is true and `body` throws an error after which the transfer can resume.
  func attempt<Result>(isResumable: Bool = true, _ body: () async throws -> Result) async throws -> Result {
    state.update { $0.isOver = false }
    do {
      let result: Result = try await body()
      finish()
      return result
    } catch {
      let temporaryCodes: [NearbyError.Code] = [.connectionLost, .interrupted, .noSpace, .storage]
      let isPermanent: Bool =
        if let error = error as? NearbyError { !temporaryCodes.contains(error.code) } else { false }
      if !isResumable || isPermanent { finish() }
      throw error
    }
  }

  package func report(bytes: Int64, of total: Int64?) {
    let progress = Progress(bytes: min(bytes, total ?? .max), total: total, hasStarted: true)
    state.update { $0.progress = progress }
  }

  /// Waits until the transfer is not paused. It throws if the task is cancelled, even without a pause, so
  /// busy loops call it as their check for cancellation.
  @Sendable package func waitWhilePaused() async throws {
    try await state.wait { !$0.isPaused }
    try Task.checkCancellation()
  }

  /// Runs `body`, but stops it and throws `.cancelled` if `cancel` is called. Pass true for `isWhole` if
  /// `body` is the entire transfer, so that its success ends the `updates` stream.
  package func unlessCancelled<Result: Sendable>(
    isWhole: Bool = true, _ body: @escaping @Sendable () async throws -> Result
  ) async throws -> Result {
    do {
      if isCancelled { throw NearbyError.transferCancelled }
      let result: Result = try await interruptible(body) {
        try await self.waitUntilCancelled()
        return NearbyError.transferCancelled
      }
      if isWhole { finish() }
      return result
    } catch let error as NearbyError where error.code == .cancelled || error.code == .declined {
      finish()
      throw error
    }
  }

  package var isPausedByPeer: Bool { peerHold.value == .paused }
  /// Whether the receiver has reported that it is asking its user about the offer.
  package var isPeerAsking: Bool { peerHold.value == .asking }

  /// A stream of whether the peer is running, paused or asking its user. It yields the current state and then
  /// each change.
  package var peerHolds: AsyncStream<HoldReason> { peerHold.changes { $0 } }

  /// Cancels one item of the offer and discards its partial data, unless the receiver is already committing
  /// it.
  package func cancel(item: ResourceID) { withdraw(item, .transferCancelled) }

  /// Stops one item of the offer, which fails as interrupted, and keeps its partial data so that a later
  /// offer can resume it. An item that the receiver is already committing is delivered anyway.
  package func postpone(item: ResourceID) {
    withdraw(item, NearbyError(.interrupted, "its attempt was stopped, and it will be tried again"))
  }

  /// Stops one item of the offer and discards its partial data. The sender gets `.declined` with `reason`. An
  /// item that is already being committed is delivered anyway.
  package func decline(item: ResourceID, because reason: String) {
    withdraw(item, NearbyError(.declined, reason))
  }

  /// Returns this side's requests to cancel, postpone or decline single items, skipping the first `count`.
  func withdrawals(after count: Int) -> [Withdrawal] { Array(withdrawn.value[count...]) }

  func waitForWithdrawal(after count: Int) async throws { try await withdrawn.wait { $0.count > count } }

  func wait(untilPaused isPaused: Bool) async throws { try await state.wait { $0.isPaused == isPaused } }

  private func withdraw(_ item: ResourceID, _ error: NearbyError) {
    withdrawn.update { $0.append(Withdrawal(item: item, error: error)) }
  }

  /// Ends the `updates` stream.
  func finish() { state.update { $0.isOver = true } }
}
