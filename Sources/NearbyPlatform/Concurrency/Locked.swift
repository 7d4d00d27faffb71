import Glibc

/// A value behind a POSIX mutex, which is not recursive. All targets use it for state that threads share.
///
/// It stands in for `Synchronization.Mutex`, for which ThreadSanitizer reports false races whenever the lock
/// is contended.
///
/// Invariant behind `@unchecked Sendable`: `storage` is accessed only while the mutex is held.
package final class Locked<Value>: @unchecked Sendable {
  private let mutex: UnsafeMutablePointer<pthread_mutex_t> = .allocate(capacity: 1)
  /// The guarded value. The padding gives the field a size when `Value` is empty. An empty field would share
  /// the object's own address, and ThreadSanitizer would report races there.
  private var storage: (value: Value, padding: Bool)

  /// Creates the lock. With `isFair`, unlocking passes the lock directly to a waiting thread, so a thread
  /// that locks in a loop cannot starve other threads.
  package init(_ value: Value, isFair: Bool = false) {
    storage = (value, false)
    var attributes = pthread_mutexattr_t()
    pthread_mutexattr_init(&attributes)
    // Linux hands a priority-inheriting mutex directly to a waiter. Without support, a plain mutex is used.
    if isFair { pthread_mutexattr_setprotocol(&attributes, Int32(PTHREAD_PRIO_INHERIT)) }
    if pthread_mutex_init(mutex, &attributes) != 0 { pthread_mutex_init(mutex, nil) }
    pthread_mutexattr_destroy(&attributes)
  }

  deinit {
    pthread_mutex_destroy(mutex)
    mutex.deallocate()
  }

  package func withLock<Result, Failure>(_ body: (inout Value) throws(Failure) -> Result) throws(Failure)
    -> Result
  {
    pthread_mutex_lock(mutex)
    defer { withExtendedLifetime(self) { _ = pthread_mutex_unlock(mutex) } }
    return try body(&storage.value)
  }

  /// Runs `body` under the lock if the lock is free. If the lock is held, returns without running `body`.
  package func withLockIfAvailable(_ body: (inout Value) -> Void) {
    guard pthread_mutex_trylock(mutex) == 0 else { return }
    defer { withExtendedLifetime(self) { _ = pthread_mutex_unlock(mutex) } }
    body(&storage.value)
  }
}
