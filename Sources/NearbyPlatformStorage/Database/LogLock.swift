import Glibc
import NearbyPlatform

/// The lock that `Database.Connection` holds while it writes or checkpoints, so that no two connections to a
/// database do so at once.
///
/// SQLite itself lets a checkpoint run beside another connection's commit. Before version 3.51.3, a commit
/// that restarts the write-ahead log just then can make later checkpoints skip pages, which corrupts the
/// database. SQLite calls this the WAL-reset bug.
///
/// The lock is a `flock` on the `-wal` file, which SQLite never locks. Closing a descriptor of the main file
/// or the `-shm` file would release the locks that SQLite holds on it for the whole process.
final class LogLock {
  private static let retryMicroseconds: UInt32 = 1000

  private let log: Descriptor

  /// Opens the log of the database at `path`. A connection to it must be open and have read from it, so that
  /// the log exists and stays. Returns nil if the database has no log.
  init?(for path: LocalPath) throws(SystemError) {
    do {
      // If the path is a symlink, SQLite keeps the log beside its target.
      let target: LocalPath = try path.resolved()
      let number: Int32 = try systemCall("open the log of the database \"\(path)\"") {
        withCName(target.bytes + "-wal".utf8) { open($0, O_RDONLY | O_CLOEXEC) }
      }
      log = Descriptor(owning: number)
    } catch {
      if error.isAbsent { return nil }
      throw error
    }
  }

  /// Takes the lock. Returns false if another connection still holds it after `patience`. The kernel's own
  /// wait has no time limit, and the holder may be a suspended process.
  func lock(waitingUpTo patience: Duration) -> Bool {
    let deadline: ContinuousClock.Instant = .now + patience
    while log.withNumber({ flock($0, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK }) {
      guard .now < deadline else { return false }
      usleep(Self.retryMicroseconds)
    }
    return true
  }

  func unlock() { _ = log.withNumber { flock($0, LOCK_UN) } }
}
