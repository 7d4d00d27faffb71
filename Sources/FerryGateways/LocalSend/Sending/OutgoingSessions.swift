import NearbyPlatform

/// The upload sessions that this process has open on other devices, which those may cancel.
final class OutgoingSessions: Sendable {
  private let isCancelled = Watched<[Secret: Bool]>([:])

  /// Runs `body`. If the receiver cancels `session`, it is cancelled and `cancellation` is thrown.
  func during(
    _ session: String, cancellation: any Error, _ body: @escaping @Sendable () async throws -> Void
  ) async throws {
    let key = Secret(session)
    isCancelled.update { $0[key] = false }
    defer { isCancelled.update { $0[key] = nil } }
    try await interruptible(body) {
      try await self.isCancelled.wait { $0[key] == true }
      return cancellation
    }
  }

  /// The session's ID has only ever travelled over the pinned connection, so knowing it is proof enough.
  func cancel(_ session: String) {
    isCancelled.update { sessions in
      if let key = sessions.keys.first(where: { $0.matches(session) }) { sessions[key] = true }
    }
  }
}
