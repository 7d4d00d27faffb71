import NearbyPlatform

/// The upload sessions that this process has open on other LocalSend devices. `LocalSendUpload` registers
/// each session, and `LocalSendAPI` cancels it when the receiver asks. A session is listed only while
/// `during` runs.
final class OutgoingSessions: Sendable {
  private let isCancelled = Watched<[Secret: Bool]>([:])

  /// Runs `body` as the work of `session`. If the receiver cancels the session, `body` is cancelled and
  /// `cancellation` is thrown.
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

  /// Cancels `session` if it is open. The caller needs no other proof of identity, because a session's ID is
  /// sent only over TLS with the receiver's pinned certificate.
  func cancel(_ session: String) {
    isCancelled.update { sessions in
      if let key = sessions.keys.first(where: { $0.matches(session) }) { sessions[key] = true }
    }
  }
}
