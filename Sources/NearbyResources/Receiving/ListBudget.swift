import Nearby
import NearbyPlatform

/// Accounts for the memory that one unanswered offer's manifest uses, so that senders cannot exhaust memory
/// without consent.
///
/// `OfferConversation` holds the budget until the offer is answered. Releasing the budget returns its bytes
/// to the pool.
final class ListBudget: Sendable {
  /// The number of bytes that the unanswered offers of one class of senders use together.
  typealias Pool = Locked<Int>

  /// The pool for strangers' offers. It is separate so that strangers cannot crowd out other devices.
  static let strangers: Pool = Locked(0)
  static let acquaintances: Pool = Locked(0)

  private let pool: Pool
  private let share = Locked<Int>(0)

  init(from pool: Pool) { self.pool = pool }

  deinit { pool.withLock { $0 -= share.withLock { $0 } } }

  /// Sets the offer's memory use to `bytes` in total, of which the first `EngineLimits.freeListBytes` do not
  /// count against the pool. Throws `.interrupted` if the pool has no room.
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
