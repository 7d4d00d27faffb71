/// A sliding window that detects replayed datagrams. It admits each counter once, and no counter that is
/// `size` or more behind the newest.
package struct ReplayWindow: Sendable {
  package static let size: UInt64 = 128

  package private(set) var newest: UInt64 = 0
  /// A bit set in which bit n is set if the counter `newest - n` has been seen.
  private var seen: UInt128 = 0

  package init() {}

  /// Records `counter`, and returns false if it is repeated or too old. Call this only for an authenticated
  /// datagram, or a forged counter could move the window.
  package mutating func admit(_ counter: UInt64) -> Bool {
    if counter > newest {
      seen <<= min(counter - newest, Self.size)
      newest = counter
    }
    let age: UInt64 = newest - counter
    guard age < Self.size, seen >> age & 1 == 0 else { return false }
    seen |= 1 << age
    return true
  }
}
