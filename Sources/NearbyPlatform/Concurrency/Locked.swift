import Glibc

/// A value behind a POSIX mutex. ThreadSanitizer understands this lock, whereas it reports false races
/// whenever `Synchronization.Mutex` is contended.
///
/// Invariant behind `@unchecked Sendable`: `storage` is reached only while the mutex is held.
package final class Locked<Value>: @unchecked Sendable {
  private let mutex: UnsafeMutablePointer<pthread_mutex_t> = .allocate(capacity: 1)
  /// An empty field would share the object's own address, and ThreadSanitizer would see races there.
  private var storage: (value: Value, padding: Bool)

  /// A fair lock is handed straight to a waiter, so a thread that takes it in a loop starves nobody.
  package init(_ value: Value, isFair: Bool = false) {
    storage = (value, false)
    var attributes: pthread_mutexattr_t = pthread_mutexattr_t()
    pthread_mutexattr_init(&attributes)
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

  /// Does nothing if the lock is held.
  package func withLockIfAvailable(_ body: (inout Value) -> Void) {
    guard pthread_mutex_trylock(mutex) == 0 else { return }
    defer { withExtendedLifetime(self) { _ = pthread_mutex_unlock(mutex) } }
    body(&storage.value)
  }
}
