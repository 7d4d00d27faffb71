import FerryKit
import NearbyResources

/// Applies a transfer's pause and a rate limit to bytes that a C library's thread is sending.
struct Throttle: Sendable {
  let transfer: TrackedTransfer
  let limit: RateLimit?

  /// How many of `wanted` bytes to send next, once they may go. `block` makes the thread wait for some work.
  func allow(_ wanted: Int, block: (@escaping @Sendable () async throws -> Void) throws -> Void) throws -> Int
  {
    // Under a low limit a whole buffer would leave the peer hearing nothing.
    let count: Int = min(wanted, limit?.chunkBytes ?? wanted)
    if transfer.isPaused || limit != nil {
      try block {
        try await transfer.waitWhilePaused()
        try await limit?.spend(count)
      }
    }
    return count
  }
}
