import NearbyPlatform

extension Watched {
  /// Returns once the value has satisfied `isIdle` for `time` without interruption.
  func waitUntilIdle(for time: Duration, _ isIdle: @escaping @Sendable (Value) -> Bool) async throws {
    repeat {
      try await wait(until: isIdle)
    } while try await within(time, { try await self.wait { !isIdle($0) } }) != nil
  }
}
