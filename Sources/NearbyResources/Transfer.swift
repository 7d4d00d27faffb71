import Nearby
import Platform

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
  }

  private struct State {
    var progress: Progress = Progress()
    var isPaused: Bool = false
    var isCancelled: Bool = false
    var isOver: Bool = false
    var nextKey: Int = 0
    var progressWatchers: [Int: AsyncStream<Progress>.Continuation] = [:]
    var controlWatchers: [Int: AsyncStream<Void>.Continuation] = [:]
  }

  private let state: Locked<State> = Locked(State())

  /// A handle to pass to `send` or `accept`.
  public init() {}

  deinit { finish() }

  /// The progress now.
  public var progress: Progress { state.withLock { $0.progress } }

  /// The newest progress, first when the transfer starts and then up to twenty times a second.
  ///
  /// It ends when the transfer is delivered, declined or cancelled, or this object is released. After a
  /// failure that can be resumed it stays open for the next attempt.
  public var updates: AsyncStream<Progress> {
    let (stream, continuation) = AsyncStream<Progress>.makeStream(bufferingPolicy: .bufferingNewest(1))
    let key: Int? = state.withLock { state in
      if state.progress.hasStarted { continuation.yield(state.progress) }
      guard !state.isOver else { return nil }
      state.nextKey += 1
      state.progressWatchers[state.nextKey] = continuation
      return state.nextKey
    }
    guard let key else {
      continuation.finish()
      return stream
    }
    continuation.onTermination = { [weak self] _ in self?.state.withLock { $0.progressWatchers[key] = nil } }
    return stream
  }

  /// Ends the transfer and discards what has arrived; both sides get `NearbyError.Code.cancelled`.
  ///
  /// To stop and keep what has arrived for later, cancel the task instead.
  public func cancel() { control { $0.isCancelled = true } }

  /// Holds the transfer where it is. Other traffic in the session carries on.
  public func pause() { control { $0.isPaused = true } }

  /// Continues after `pause`.
  public func resume() { control { $0.isPaused = false } }

  package var isCancelled: Bool { state.withLock { $0.isCancelled } }

  package func report(bytes: Int64, of total: Int64?) {
    let progress: Progress = Progress(bytes: min(bytes, total ?? .max), total: total, hasStarted: true)
    let watchers: [AsyncStream<Progress>.Continuation] = state.withLock { state in
      state.progress = progress
      return Array(state.progressWatchers.values)
    }
    for watcher in watchers { watcher.yield(progress) }
  }

  /// Also the place where a busy transfer notices that its task was cancelled.
  package func waitWhilePaused() async throws {
    if state.withLock({ $0.isPaused }) { await wait { !$0.isPaused } }
    try Task.checkCancellation()
  }

  /// Runs `body`, cancelling it if `cancel` is called. If it `isWhole`, its success ends the updates.
  package func unlessCancelled<Result: Sendable>(
    isWhole: Bool = true, _ body: @escaping @Sendable () async throws -> Result
  ) async throws -> Result {
    let cancellation: NearbyError = NearbyError(.cancelled, "the transfer was cancelled")
    do {
      if isCancelled { throw cancellation }
      let result: Result = try await racing(
        body, against: { await self.wait { $0.isCancelled } }, cancellation)
      if isWhole { finish() }
      return result
    } catch let error as NearbyError where error.code == .cancelled || error.code == .declined {
      finish()
      throw error
    }
  }

  private func finish() {
    let watchers: [AsyncStream<Progress>.Continuation] = state.withLock { state in
      state.isOver = true
      return Array(state.progressWatchers.values)
    }
    for watcher in watchers { watcher.finish() }
  }

  private func control(_ change: (inout State) -> Void) {
    let watchers: [AsyncStream<Void>.Continuation] = state.withLock { state in
      change(&state)
      return Array(state.controlWatchers.values)
    }
    for watcher in watchers { watcher.yield() }
  }

  /// Returns early if the task is cancelled.
  private func wait(until condition: (State) -> Bool) async {
    let (changes, continuation) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
    let key: Int = state.withLock { state in
      state.nextKey += 1
      state.controlWatchers[state.nextKey] = continuation
      return state.nextKey
    }
    defer { state.withLock { $0.controlWatchers[key] = nil } }
    continuation.yield()
    for await _ in changes where state.withLock({ condition($0) }) { return }
  }
}
