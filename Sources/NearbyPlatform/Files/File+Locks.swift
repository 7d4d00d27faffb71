import Glibc

/// Locks on single bytes of a file, by which processes tell each other what they are working on.
///
/// A lock belongs to one opening of the file, so two openings in one process exclude each other too. It lasts until
/// `unlock`, until the file is closed or the process ends. The byte need not exist, but must not be negative.
extension File {
  /// `F_OFD_GETLK` and `F_OFD_SETLK`, which glibc declares only under `_GNU_SOURCE`.
  private static let testLock: Int32 = 36
  private static let setLock: Int32 = 37

  /// Returns false if another opening holds the byte. A file system without locks counts as locked.
  package func tryLock(byte: Int64) -> Bool {
    var request: flock = Self.request(F_WRLCK, byte: byte)
    return descriptor.withNumber { number in
      fcntl(number, Self.setLock, &request) == 0 || (errno != EAGAIN && errno != EACCES)
    }
  }

  package func unlock(byte: Int64) {
    var request: flock = Self.request(F_UNLCK, byte: byte)
    _ = descriptor.withNumber { fcntl($0, Self.setLock, &request) }
  }

  /// Whether another opening holds the byte. This opening's own lock does not count.
  package func isLockedElsewhere(byte: Int64) -> Bool {
    var request: flock = Self.request(F_WRLCK, byte: byte)
    let result: Int32 = descriptor.withNumber { fcntl($0, Self.testLock, &request) }
    return result == 0 && request.l_type != Int16(F_UNLCK)
  }

  private static func request(_ type: Int32, byte: Int64) -> flock {
    flock(l_type: Int16(type), l_whence: Int16(SEEK_SET), l_start: off_t(byte), l_len: 1, l_pid: 0)
  }
}
