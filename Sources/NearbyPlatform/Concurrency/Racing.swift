/// The outcome of whichever operation ends first. The others are cancelled and awaited.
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

/// Nil if `operation` takes longer than `limit`. Without a limit it may take any time.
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

/// Runs `body` until `interruption` returns an error, which cancels `body` and is thrown.
///
/// Unlike in a `race`, a `body` that succeeds all the same counts: work that was past its point of no return
/// is reported as done, and what it opened is not dropped.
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
      do { return try outcome.get() } catch { failure = failure ?? error }
    }
    throw failure ?? CancellationError()
  }
}

/// Runs `body` while `companion` runs beside it, and cancels the companion afterwards.
package func alongside<Result>(
  _ companion: @escaping @Sendable () async throws -> Void, do body: () async throws -> Result
) async rethrows -> Result {
  try await withThrowingTaskGroup(of: Void.self) { group in
    group.addTask { try? await companion() }
    defer { group.cancelAll() }
    return try await body()
  }
}

/// Waits for nothing but cancellation.
package func untilCancelled() async throws -> Never {
  try await Watched(()).wait { _ in false }
  throw CancellationError()
}

/// Makes a call that may block for ever. Cancellation stops the wait and leaves the call running.
package func abandoningOnCancel<Result: Sendable>(_ call: @escaping @Sendable () throws -> Result)
  async throws -> Result
{
  let outcome = Watched<Swift.Result<Result, any Error>?>(nil)
  Task { await onBlockingThreads { outcome.set(Swift.Result(catching: call)) } }
  return try await outcome.first { $0 }.get()
}
