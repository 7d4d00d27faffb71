import FerryKit
import NearbyResources

/// Applies a pause and a rate limit to bytes that a C library's thread is sending.
enum Pace {
  /// How many bytes to send next. Under a low limit a whole buffer would leave the peer hearing nothing.
  static func step(_ capacity: Int, under limit: RateLimit?) -> Int {
    min(capacity, limit?.chunkBytes ?? capacity)
  }

  /// What to wait for before sending `count` bytes. Nil spares the thread a wait.
  static func hold(before count: Int, of transfer: TrackedTransfer, under limit: RateLimit?)
    -> (@Sendable () async throws -> Void)?
  {
    guard transfer.isPaused || limit != nil else { return nil }
    return {
      try await transfer.waitWhilePaused()
      try await limit?.spend(count)
    }
  }
}
