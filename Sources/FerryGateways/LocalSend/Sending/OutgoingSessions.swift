import NearbyPlatform

/// The upload sessions that this process has open on other devices, which those may cancel.
final class OutgoingSessions: Sendable {
  private let open: Locked<[Secret: @Sendable () -> Void]> = Locked([:])

  /// Runs `body`, and cancels it if the receiver cancels `session`. Returns nil in that case.
  func during<Value: Sendable>(_ session: String, _ body: @escaping @Sendable () async throws -> Value)
    async throws -> Value?
  {
    let work: Task<Value, any Error> = Task(operation: body)
    open.withLock { $0[Secret(session)] = { work.cancel() } }
    defer { open.withLock { $0[Secret(session)] = nil } }
    do {
      return try await work.cancellableValue
    } catch is CancellationError where !Task.isCancelled {
      return nil
    }
  }

  /// The session's ID has only ever travelled over the pinned connection, so knowing it is proof enough.
  func cancel(_ session: String) {
    open.withLock { $0.first { $0.key.matches(session) }?.value }?()
  }
}
