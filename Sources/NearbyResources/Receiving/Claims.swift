import Nearby
import Platform

/// Lets one attempt at a time work on a transfer. A newer attempt displaces an older one, whose
/// connection is usually dead without yet knowing it.
final class Claims: Sendable {
  private let holders: Locked<[Journal.Key: AsyncStream<Void>.Continuation]> = Locked([:])

  func holding<Result: Sendable>(
    _ key: Journal.Key, _ body: @escaping @Sendable () async throws -> Result
  ) async throws -> Result {
    let (displacement, displace) = AsyncStream<Void>.makeStream()
    let deadline: ContinuousClock.Instant = .now + EngineLimits.takeoverTime
    while let holder = take(key, for: displace) {
      holder.finish()
      guard .now < deadline else {
        throw NearbyError(.interrupted, "an earlier attempt is still being stored")
      }
      try await Task.sleep(for: .milliseconds(10))
    }
    defer { holders.withLock { $0[key] = nil } }
    return try await racing(
      body, against: { for await _ in displacement {} },
      NearbyError(.interrupted, "a newer attempt took over"))
  }

  /// Returns the present holder, if there is one.
  private func take(_ key: Journal.Key, for claimant: AsyncStream<Void>.Continuation) -> AsyncStream<Void>
    .Continuation?
  {
    holders.withLock { holders in
      if let holder = holders[key] { return holder }
      holders[key] = claimant
      return nil
    }
  }
}
