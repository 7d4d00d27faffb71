import Nearby
import NearbyPlatform

/// Lets one attempt at a time work on a transfer. A newer attempt displaces an older one, whose
/// connection is usually dead without yet knowing it.
final class Claims: Sendable {
  /// For each attempt under way, whether a newer one waits for its place.
  private let holders: Watched<[Journal.Key: Bool]> = Watched([:])

  func holding<Result: Sendable>(
    _ key: Journal.Key, _ body: @escaping @Sendable () async throws -> Result
  ) async throws -> Result {
    while holders.update({ Self.isTaken(key, in: &$0) }) {
      let release: Void? = try await within(EngineLimits.takeoverTime) {
        try await self.holders.wait { $0[key] != true }
      }
      guard release != nil else { throw NearbyError(.interrupted, "an earlier attempt is still being stored") }
    }
    defer { holders.update { $0[key] = nil } }
    return try await interruptible(body) {
      try await self.holders.wait { $0[key] == true }
      return NearbyError(.interrupted, "a newer attempt took over")
    }
  }

  /// Takes the place if it is free, and otherwise asks its holder to leave.
  private static func isTaken(_ key: Journal.Key, in holders: inout [Journal.Key: Bool]) -> Bool {
    let isTaken: Bool = holders[key] != nil
    holders[key] = isTaken
    return isTaken
  }
}
