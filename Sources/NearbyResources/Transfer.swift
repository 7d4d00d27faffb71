import Nearby
import NearbyPlatform
import NearbyWire

/// Watches and steers one transfer, on either side. Pass the same one to each attempt at it.
public final class Transfer: Sendable {
  /// How far a transfer has come, as counted by the receiver.
  public struct Progress: Equatable, Sendable {
    /// The content that the receiver holds, including what it kept from earlier attempts.
    public internal(set) var bytes: Int64 = 0
    /// Nil for a stream, whose size is not known.
    public internal(set) var total: Int64?
    /// Whether the offer has been accepted.
    public internal(set) var hasStarted: Bool = false

    /// Progress from its parts, for tests and previews.
    public init(bytes: Int64 = 0, total: Int64? = nil, hasStarted: Bool = false) {
      self.bytes = bytes
      self.total = total
      self.hasStarted = hasStarted
    }
  }

  /// This side's wish to give up one item of an offer.
  struct Withdrawal: Sendable {
    let item: ResourceID
    let error: NearbyError
  }

  private struct State {
    var progress = Progress()
    var isPaused: Bool = false
    var isCancelled: Bool = false
    var isOver: Bool = false
    var onCancel: (@Sendable () -> Void)?
  }

  private let state = Watched<State>(State())

  /// Why the other side holds up the attempt under way.
  let peerHold = Watched<HoldReason>(.running)
  /// The links and devices that have carried it, over all attempts.
  package let carriers = CarrierLog()
  private let withdrawn = Watched<[Withdrawal]>([])

  /// A handle to pass to `send` or `accept`.
  public init() {}

  deinit { finish() }

  /// The progress now.
  public var progress: Progress { state.value.progress }

  /// The newest progress, first when the transfer starts and then up to twenty times a second.
  ///
  /// It ends when the transfer is delivered or fails, or this object is released. Only after a cancelled task,
  /// `.connectionLost`, `.interrupted`, `.noSpace` or `.storage` does it stay open, for the attempt that resumes.
  public var updates: AsyncStream<Progress> {
    let told = Locked<Progress>(Progress())
    return AsyncStream { [state] in
      let last: Progress = told.withLock { $0 }
      let next: Progress? = try? await state.first { (state) -> Progress? in
        state.progress != last || state.isOver ? state.progress : nil
      }
      told.withLock { $0 = next ?? last }
      return next == last ? nil : next
    }
  }

  /// Ends the transfer and discards what has arrived; both sides get `NearbyError.Code.cancelled`.
  ///
  /// If the link is down, the other side hears when the session reconnects. To stop and keep what has arrived for later, cancel the task instead.
  public func cancel() {
    let action: (@Sendable () -> Void)? = state.update { state in
      state.isCancelled = true
      return state.onCancel.take()
    }
    action?()
  }

  /// Holds the transfer where it is. Other traffic in the session carries on.
  public func pause() { state.update { $0.isPaused = true } }

  /// Continues after `pause`.
  public func resume() { state.update { $0.isPaused = false } }

  package var isPaused: Bool { state.value.isPaused }
  package var isCancelled: Bool { state.value.isCancelled }

  /// Whether an attempt was accepted, and then ended in a way that another can resume.
  var isCutOff: Bool { state.value.progress.hasStarted && !state.value.isOver }

  /// Has `cancel` call `action`, in place of any earlier one. If it was cancelled already, that happens now.
  func whenCancelled(_ action: (@Sendable () -> Void)?) {
    state.update { $0.onCancel = action }
    if isCancelled { cancel() }
  }

  package func waitUntilCancelled() async throws { try await state.wait(until: \.isCancelled) }

  /// Makes `progress` say whether the attempt that follows has been accepted, whatever earlier ones were.
  package func beginAttempt() {
    state.update {
      $0.progress = Progress()
      $0.isOver = false
    }
  }

  /// Runs one attempt, and ends the updates unless another can resume it. Unless it `isResumable`, none can.
  func attempt<Result>(isResumable: Bool = true, _ body: () async throws -> Result) async throws -> Result {
    state.update { $0.isOver = false }
    do {
      let result: Result = try await body()
      finish()
      return result
    } catch {
      let passing: [NearbyError.Code] = [.connectionLost, .interrupted, .noSpace, .storage]
      let isPassing: Bool = (error as? NearbyError).map { passing.contains($0.code) } ?? true
      if !isResumable || !isPassing { finish() }
      throw error
    }
  }

  package func report(bytes: Int64, of total: Int64?) {
    let progress = Progress(bytes: min(bytes, total ?? .max), total: total, hasStarted: true)
    state.update { $0.progress = progress }
  }

  /// Also the place where a busy transfer notices that its task was cancelled.
  @Sendable package func waitWhilePaused() async throws {
    try await state.wait { !$0.isPaused }
    try Task.checkCancellation()
  }

  /// Runs `body`, cancelling it if `cancel` is called. If it `isWhole`, its success ends the updates.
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
  /// Whether the receiver has said that it is asking its user about the offer.
  package var isPeerAsking: Bool { peerHold.value == .asking }

  /// Why the peer holds up the transfer: now, and at each change.
  package var peerHolds: AsyncStream<HoldReason> { peerHold.changes { $0 } }

  /// Gives up one item and discards what has arrived of it, unless the receiver is already committing it.
  package func cancel(item: ResourceID) { withdraw(item, .transferCancelled) }

  /// Like `cancel(item:)`, but what has arrived is kept for a later offer.
  package func postpone(item: ResourceID) {
    withdraw(item, NearbyError(.interrupted, "it was put off until later"))
  }

  /// Like `cancel(item:)`, but the sender hears that it was declined, and why.
  package func decline(item: ResourceID, because reason: String) {
    withdraw(item, NearbyError(.declined, reason))
  }

  func withdrawals(after count: Int) -> [Withdrawal] { Array(withdrawn.value[count...]) }

  func waitForWithdrawal(after count: Int) async throws { try await withdrawn.wait { $0.count > count } }

  func wait(untilPaused isPaused: Bool) async throws { try await state.wait { $0.isPaused == isPaused } }

  private func withdraw(_ item: ResourceID, _ error: NearbyError) {
    withdrawn.update { $0.append(Withdrawal(item: item, error: error)) }
  }

  /// Ends the updates.
  func finish() { state.update { $0.isOver = true } }
}
