import CNearbyLinux
import Glibc

/// An open regular file, which `Directory` opens or creates for the transfer engine and the gateways.
///
/// Every read and write takes an offset, so threads may share one file. Calls block. Copies share the
/// descriptor, which closes with the last copy.
package struct File: OpenItem {
  /// Whether any process has a file open for writing, or `unknown` if the kernel cannot report it.
  package enum Writers: Sendable { case none, some, unknown }

  package let descriptor: Descriptor
  package let observer: (any FileObserver)?
  let folder: LocalPath
  let name: [UInt8]

  package var path: LocalPath { folder.appending(name) }

  /// Reads from `offset` until `buffer` is full or the file ends. Returns the number of bytes read.
  package func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int64) throws(SystemError) -> Int {
    guard let start = buffer.baseAddress else { return 0 }
    var done: Int = 0
    while done < buffer.count {
      let count: Int = try perform(.read, "read \"\(path)\"") {
        pread($0, start + done, buffer.count - done, off_t(offset) + off_t(done))
      }
      if count == 0 { break }
      done += count
    }
    return done
  }

  package func write(_ bytes: UnsafeRawBufferPointer, at offset: Int64) throws(SystemError) {
    guard let start = bytes.baseAddress else { return }
    var done: Int = 0
    while done < bytes.count {
      done += try perform(.write, "write \"\(path)\"") {
        pwrite($0, start + done, bytes.count - done, off_t(offset) + off_t(done))
      }
    }
  }

  /// Writes `bytes` at the end of the file, which the caller expects to be at `offset`.
  ///
  /// If another program has truncated the file, the file ends up too short and the loss can be detected. A
  /// write at `offset` would hide the loss in a hole.
  package func append(_ bytes: UnsafeRawBufferPointer, expectedAt offset: Int64) throws(SystemError) {
    guard let start = bytes.baseAddress else { return }
    var done: Int = 0
    while done < bytes.count {
      done += try perform(.write, "write \"\(path)\"") { (number: Int32) -> Int in
        let position = off_t(offset) + off_t(done)
        let count: Int = ferry_append(number, start + done, bytes.count - done, position)
        guard count == -1, errno == EOPNOTSUPP || errno == ENOSYS else { return count }
        return pwrite(number, start + done, bytes.count - done, position)
      }
    }
  }

  /// Closes the file for every copy of this value. A network file system may report a failed write only when
  /// the file is closed.
  package func close() throws(SystemError) {
    try perform(.close, "finish writing \"\(path)\"") { _ in
      // An interrupted `close` still releases the descriptor and cannot be retried, so it counts as an I/O
      // error.
      let result: Int32 = descriptor.close()
      if result == -1 && errno == EINTR { errno = EIO }
      return result
    }
  }

  package func resize(to size: Int64) throws(SystemError) {
    try perform(.resize, "resize \"\(path)\"") { ftruncate($0, off_t(size)) }
  }

  /// Makes the kernel start writing `range` to disk, so that the final flush is short. An empty range extends
  /// to the end of the file. Errors are left for the final flush to report.
  package func startWriteBack(_ range: Range<Int64>) {
    _ = descriptor.withNumber {
      sync_file_range($0, off_t(range.lowerBound), off_t(range.count), FERRY_SYNC_FILE_RANGE_WRITE)
    }
  }

  /// Returns whether `range` is known to lie entirely in a hole of a sparse file, and so need not be read.
  package func isHole(_ range: Range<Int64>) -> Bool {
    descriptor.withNumber { number in
      let data: off_t = lseek(number, off_t(range.lowerBound), FERRY_SEEK_DATA)
      return data == -1 ? errno == ENXIO : data >= range.upperBound
    }
  }

  /// Whether any process has the file open for writing. This `File` must itself be open for reading only.
  ///
  /// The check takes a read lease, which the kernel refuses while there is a writer. The kernel grants leases
  /// only to the file's owner and only on some file systems. In all other cases the value is `.unknown`.
  package var writers: Writers {
    descriptor.withNumber { number in
      // A writer that opens the file during the lease raises a signal in this process. The default, SIGIO,
      // would kill the process, whereas SIGURG is ignored.
      _ = fcntl(number, FERRY_F_SETSIG, SIGURG)
      guard fcntl(number, FERRY_F_SETLEASE, F_RDLCK) == 0 else {
        // EAGAIN means a writer, but NFS and SMB also return it whenever the server has granted no
        // delegation.
        return errno == EAGAIN && !isOnNetwork ? .some : .unknown
      }
      _ = fcntl(number, FERRY_F_SETLEASE, F_UNLCK)
      return .none
    }
  }
}

extension File {
  /// Returns whether the first `size` bytes of this file and of `other` are equal.
  package func hasSameBytes(as other: File, size: Int64) throws(SystemError) -> Bool {
    let step = Int(min(size, Int64(Buffer.pooledCapacity)))
    let mine = Buffer(capacity: step)
    let theirs = Buffer(capacity: step)
    for offset in stride(from: 0, to: size, by: max(step, 1)) {
      mine.count = try mine.withStorage { (bytes) throws(SystemError) in try read(into: bytes, at: offset) }
      theirs.count = try theirs.withStorage { (bytes) throws(SystemError) in
        try other.read(into: bytes, at: offset)
      }
      guard mine.count == theirs.count, mine.count > 0 else { return false }
      guard mine.withBytes({ left in theirs.withBytes { right in left.equals(right) } }) else { return false }
    }
    return true
  }
}

extension UnsafeRawBufferPointer {
  fileprivate func equals(_ other: UnsafeRawBufferPointer) -> Bool {
    guard let left = baseAddress, let right = other.baseAddress else { return isEmpty && other.isEmpty }
    return count == other.count && memcmp(left, right, count) == 0
  }
}
