import CNearbyLinux
import Glibc

/// An open regular file. Reads and writes name their offset, so threads may share one.
package struct File: OpenItem {
  package enum Writers: Sendable { case none, some, unknown }

  package let descriptor: Descriptor
  package let observer: (any FileObserver)?
  let folder: LocalPath
  let name: [UInt8]

  package var path: LocalPath { folder.appending(name) }

  /// Fills `buffer`, or as much of it as the file has. Returns the count.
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

  /// Writes at the file's end, which should be `offset`. If another program has cut the file short, it thus
  /// stays short, where a plain write would hide the loss in a hole.
  package func append(_ bytes: UnsafeRawBufferPointer, expectedAt offset: Int64) throws(SystemError) {
    guard let start = bytes.baseAddress else { return }
    var done: Int = 0
    while done < bytes.count {
      done += try perform(.write, "write \"\(path)\"") { (number: Int32) -> Int in
        let position: off_t = off_t(offset) + off_t(done)
        let count: Int = ferry_append(number, start + done, bytes.count - done, position)
        guard count == -1, errno == EOPNOTSUPP || errno == ENOSYS else { return count }
        return pwrite(number, start + done, bytes.count - done, position)
      }
    }
  }

  /// Closes the file for every copy of this value. A network file system may report a failed write only here.
  package func close() throws(SystemError) {
    try perform(.close, "finish writing \"\(path)\"") { _ in
      // The descriptor is gone even after a signal, so the call cannot be repeated to learn how it went.
      let result: Int32 = descriptor.close()
      if result == -1 && errno == EINTR { errno = EIO }
      return result
    }
  }

  package func resize(to size: Int64) throws(SystemError) {
    try perform(.resize, "resize \"\(path)\"") { ftruncate($0, off_t(size)) }
  }

  /// Asks the kernel to start writing `range` out, so that the final flush is short. Errors surface there.
  /// An empty range runs to the end of the file.
  package func startWriteBack(_ range: Range<Int64>) {
    _ = descriptor.withNumber {
      sync_file_range($0, off_t(range.lowerBound), off_t(range.count), FERRY_SYNC_FILE_RANGE_WRITE)
    }
  }

  /// Whether `range` is certainly all hole, which saves reading it.
  package func isHole(_ range: Range<Int64>) -> Bool {
    descriptor.withNumber { number in
      let data: off_t = lseek(number, off_t(range.lowerBound), FERRY_SEEK_DATA)
      return data == -1 ? errno == ENXIO : data >= range.upperBound
    }
  }

  /// Whether any process has the file open for writing. The file must be open for reading only.
  ///
  /// The kernel refuses a read lease while there is a writer. It grants leases only to the file's
  /// owner and only on some file systems; elsewhere the answer is `.unknown`.
  package var writers: Writers {
    descriptor.withNumber { number in
      // A writer arriving during the lease raises a signal. SIGURG is ignored by default; SIGIO kills.
      _ = fcntl(number, FERRY_F_SETSIG, SIGURG)
      guard fcntl(number, FERRY_F_SETLEASE, F_RDLCK) == 0 else {
        // NFS and SMB give the same answer whenever the server has granted no delegation.
        return errno == EAGAIN && !isOnNetwork ? .some : .unknown
      }
      _ = fcntl(number, FERRY_F_SETLEASE, F_UNLCK)
      return .none
    }
  }
}

extension File {
  /// Whether the first `size` bytes of both files are equal.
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
