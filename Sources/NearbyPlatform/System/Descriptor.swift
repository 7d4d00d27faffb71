import Glibc
import Synchronization

/// The owner of a file descriptor, on which the file, folder and socket wrappers are built.
///
/// It closes the descriptor exactly once, at the latest when the last reference is released. Code must use
/// the number only inside `withNumber`, or the descriptor could be closed during the use.
package final class Descriptor: Sendable {
  /// The descriptor's number, or -1 once it is closed.
  private let number: Atomic<Int32>
  private let holdsLock = Atomic<Bool>(false)

  package init(owning number: Int32) { self.number = Atomic(number) }

  deinit { _ = close() }

  /// Calls `body` with the descriptor's number, and keeps the descriptor open until `body` returns.
  package func withNumber<Result, Failure>(_ body: (Int32) throws(Failure) -> Result) throws(Failure)
    -> Result
  {
    defer { withExtendedLifetime(self) {} }
    return try body(number.load(ordering: .relaxed))
  }

  /// Takes an exclusive `flock`. Returns false if the lock is held elsewhere. Any other failure, such as on a
  /// file system without locks, returns true.
  func tryLock() -> Bool {
    guard withNumber({ flock($0, LOCK_EX | LOCK_NB) }) == 0 else { return errno != EWOULDBLOCK }
    holdsLock.store(true, ordering: .relaxed)
    return true
  }

  func unlock() {
    if holdsLock.exchange(false, ordering: .relaxed) { _ = withNumber { flock($0, LOCK_UN) } }
  }

  /// Closes the descriptor and returns the result of `close(2)`, or 0 if it is already closed. No other
  /// thread may be using the descriptor.
  func close() -> Int32 {
    // Closing releases a lock only with the last duplicate of the descriptor, and a child process that is
    // being started briefly holds a duplicate of every descriptor.
    unlock()
    let open: Int32 = number.exchange(-1, ordering: .relaxed)
    return open == -1 ? 0 : Glibc.close(open)
  }
}
