import NearbyPlatform
import NearbyResources

extension Transfer {
  /// Runs one attempt of the engine, and shows on `transfers` what does not come as progress: a stall, and what
  /// the other side says of its user.
  func mirroring<Result>(
    to transfers: @escaping @Sendable () -> [TrackedTransfer], during body: () async throws -> Result
  ) async rethrows -> Result {
    defer { for transfer in transfers() { transfer.notePeerPause(false) } }
    return try await alongside { [self] in
      try await race(
        {
          for await _ in self.peerHolds {
            for transfer in transfers() {
              transfer.notePeerPause(self.isPausedByPeer)
              if self.isPeerAsking { transfer.wait(because: TrackedTransfer.awaitingConsent) }
            }
          }
        },
        {
          while true {
            try await Task.sleep(for: KitLimits.progressInterval)
            try await self.waitWhilePaused()
            for transfer in transfers() { transfer.measureAgain() }
          }
        })
    } do: {
      try await body()
    }
  }
}
