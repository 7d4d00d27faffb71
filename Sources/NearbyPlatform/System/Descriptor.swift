import Glibc
import Synchronization

/// Owns a file descriptor and closes it exactly once, at the latest when the last reference goes.
package final class Descriptor: Sendable {
  private let number: Atomic<Int32>
  private let holdsLock = Atomic<Bool>(false)

  package init(owning number: Int32) { self.number = Atomic(number) }

  deinit { _ = close() }

  /// Keeps the descriptor open for as long as `body` uses its number.
  package func withNumber<Result, Failure>(_ body: (Int32) throws(Failure) -> Result) throws(Failure)
    -> Result
  {
    defer { withExtendedLifetime(self) {} }
    return try body(number.load(ordering: .relaxed))
  }

  /// Returns false if another holds the lock.
  func tryLock() -> Bool {
    guard withNumber({ flock($0, LOCK_EX | LOCK_NB) }) == 0 else { return errno != EWOULDBLOCK }
    holdsLock.store(true, ordering: .relaxed)
    return true
  }

  func unlock() {
    if holdsLock.exchange(false, ordering: .relaxed) { _ = withNumber { flock($0, LOCK_UN) } }
  }

  /// Returns what the system call does. No other thread may be using the descriptor.
  func close() -> Int32 {
    // Closing alone frees a lock only with the last copy of the descriptor, and a child that is being
    // started holds a copy of each.
    unlock()
    let open: Int32 = number.exchange(-1, ordering: .relaxed)
    return open == -1 ? 0 : Glibc.close(open)
  }
}
