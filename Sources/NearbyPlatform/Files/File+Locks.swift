import Glibc

/// Advisory locks on single bytes of a file, by which Ferry's processes mark what each is working on.
///
/// A lock belongs to one opening of the file, so two openings in one process also exclude each other. The
/// lock lasts until `unlock`, until the file is closed or until the process ends. The byte's offset may lie
/// past the end of the file, but must not be negative.
extension File {
  /// The values of `F_OFD_GETLK` and `F_OFD_SETLK`, which glibc declares only under `_GNU_SOURCE`.
  private static let testLock: Int32 = 36
  private static let setLock: Int32 = 37

  /// Locks the byte at offset `byte`. Returns false if another opening of the file holds that lock. On a file
  /// system without locks, returns true.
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

  /// Returns whether another opening of the file holds the lock on `byte`. This opening's own lock does not
  /// count.
  package func isLockedElsewhere(byte: Int64) -> Bool {
    var request: flock = Self.request(F_WRLCK, byte: byte)
    let result: Int32 = descriptor.withNumber { fcntl($0, Self.testLock, &request) }
    return result == 0 && request.l_type != Int16(F_UNLCK)
  }

  private static func request(_ type: Int32, byte: Int64) -> flock {
    flock(l_type: Int16(type), l_whence: Int16(SEEK_SET), l_start: off_t(byte), l_len: 1, l_pid: 0)
  }
}
