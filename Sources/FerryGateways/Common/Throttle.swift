import FerryKit
import NearbyResources

/// Applies a transfer's pause and the rate limit to outgoing bytes. `TrackedDownload` and `UploadItem` call
/// it before each read. They run on threads of the HTTP libraries, so it waits by blocking the thread.
struct Throttle: Sendable {
  let transfer: TrackedTransfer
  let limit: RateLimit?

  /// Waits until the pause and the rate limit allow more bytes, and returns how many of `wanted` to send.
  /// `block` must run the given asynchronous work, and block the calling thread until that work ends.
  func allow(_ wanted: Int, block: (@escaping @Sendable () async throws -> Void) throws -> Void) throws -> Int
  {
    // Under a low limit, the wait for a whole buffer would be so long that the peer could time out.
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
