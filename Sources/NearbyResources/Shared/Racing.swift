/// Runs `body`. If `signal` returns first, `body` is cancelled and `error` is thrown, unless `body`
/// succeeds all the same: work that was past its point of no return must be reported as done.
func racing<Result: Sendable>(
  _ body: @escaping @Sendable () async throws -> Result, against signal: @escaping @Sendable () async -> Void,
  _ error: @autoclosure () -> any Error
) async throws -> Result {
  try await withThrowingTaskGroup(of: Result?.self) { group in
    group.addTask { try await body() }
    group.addTask {
      await signal()
      return nil
    }
    defer { group.cancelAll() }
    if case .some(.some(let result)) = try await group.next() { return result }
    let wasSignalled: Bool = !Task.isCancelled
    group.cancelAll()
    if case .success(.some(let result)) = await group.nextResult() { return result }
    throw wasSignalled ? error() : CancellationError()
  }
}
