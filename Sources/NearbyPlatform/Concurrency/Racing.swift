/// Runs the operations concurrently, and returns or throws the outcome of the first to end. The remaining
/// operations are cancelled and awaited.
package func race<Result: Sendable>(_ operations: (@Sendable () async throws -> Result)...) async throws
  -> Result
{
  try await withThrowingTaskGroup(of: Result.self) { group in
    for operation in operations { group.addTask(operation: operation) }
    defer { group.cancelAll() }
    guard let result = try await group.next() else { throw CancellationError() }
    return result
  }
}

/// Returns the result of `operation`, or cancels it and returns nil if it takes longer than `limit`. A nil
/// `limit` means no timeout.
@discardableResult
package func within<Result: Sendable>(
  _ limit: Duration?, _ operation: @escaping @Sendable () async throws -> Result
) async throws -> Result? {
  guard let limit else { return try await operation() }
  return try await race(
    operation,
    {
      try await Task.sleep(for: limit)
      return nil
    })
}

/// Runs `body` and returns its result. If `interruption` returns an error first, `body` is cancelled and that
/// error is thrown.
///
/// Unlike in `race`, a `body` that succeeds despite the cancellation still returns its result. Work that was
/// past its point of no return is thus reported as done, and whatever it opened reaches the caller.
package func interruptible<Result: Sendable>(
  _ body: @escaping @Sendable () async throws -> Result,
  by interruption: @escaping @Sendable () async throws -> any Error
) async throws -> Result {
  try await withThrowingTaskGroup(of: Result.self) { group in
    group.addTask(operation: body)
    group.addTask { throw try await interruption() }
    var failure: (any Error)?
    while let outcome = await group.nextResult() {
      group.cancelAll()
      do {
        return try outcome.get()
      } catch {
        failure = failure ?? error
      }
    }
    throw failure ?? CancellationError()
  }
}

/// Runs `body` and `companion` concurrently, and cancels `companion` when `body` ends. An error from
/// `companion` is ignored.
package func alongside<Result>(
  _ companion: @escaping @Sendable () async throws -> Void, do body: () async throws -> Result
) async rethrows -> Result {
  try await withThrowingTaskGroup(of: Void.self) { group in
    group.addTask { try? await companion() }
    defer { group.cancelAll() }
    return try await body()
  }
}

/// Suspends until the current task is cancelled, and then throws `CancellationError`.
package func untilCancelled() async throws -> Never {
  try await Watched(()).wait { _ in false }
  throw CancellationError()
}

/// Runs a call that may block indefinitely on a blocking thread, and waits for its result. Cancelling the
/// task ends the wait and leaves the call running.
package func detachingOnCancel<Result: Sendable>(_ call: @escaping @Sendable () throws -> Result)
  async throws -> Result
{
  let outcome = Watched<Swift.Result<Result, any Error>?>(nil)
  Task { await onBlockingThreads { outcome.set(Swift.Result(catching: call)) } }
  return try await outcome.first { $0 }.get()
}
