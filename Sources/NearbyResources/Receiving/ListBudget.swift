import Nearby
import NearbyPlatform

/// One offer's share of the memory that lists may take before anyone has agreed to them.
final class ListBudget: Sendable {
  /// The bytes that a class of senders uses together.
  typealias Pool = Locked<Int>

  /// Strangers have a pool of their own, so that they cannot keep anyone else out.
  static let strangers: Pool = Locked(0)
  static let acquaintances: Pool = Locked(0)

  private let pool: Pool
  private let share = Locked<Int>(0)

  init(from pool: Pool) { self.pool = pool }

  deinit { pool.withLock { $0 -= share.withLock { $0 } } }

  func grow(to bytes: Int) throws {
    try pool.withLock { used in
      let more: Int = max(bytes - EngineLimits.freeListBytes, 0) - share.withLock { $0 }
      guard more <= 0 || used + more <= EngineLimits.sharedListBytes else {
        throw NearbyError(.interrupted, "too many large offers are waiting for an answer")
      }
      used += more
      share.withLock { $0 += more }
    }
  }
}
