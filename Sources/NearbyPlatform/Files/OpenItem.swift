import Glibc

/// An open file or folder. It provides the operations that `File` and `Directory` share, and passes each
/// operation to the `FileObserver` first.
package protocol OpenItem: Sendable {
  var descriptor: Descriptor { get }
  var observer: (any FileObserver)? { get }
  /// The path at which the file or folder was opened. It is meant for messages, and operations use
  /// `descriptor`.
  var path: LocalPath { get }
}

extension OpenItem {
  package func status() throws(SystemError) -> FileStatus {
    var status = stat()
    try perform(.status, "examine \"\(path)\"") { fstat($0, &status) }
    return FileStatus(status)
  }

  /// Blocks until a file's contents, or a folder's list of names, are on disk.
  package func flush() throws(SystemError) {
    do {
      try perform(.flush, "flush \"\(path)\" to disk") { fsync($0) }
    } catch {
      // Some network file systems cannot flush a folder and do not need to, so their EINVAL is ignored.
      guard error.code == EINVAL && self is Directory else { throw error }

    }
  }

  package func setModified(_ time: FileTime) throws(SystemError) {
    try ignoringUnsupported { () throws(SystemError) in
      _ = try perform(.setAttributes, "set the time of \"\(path)\"") { futimens($0, time.asModification) }
    }
  }

  /// Sets the permission bits. A folder keeps its setgid bit, so that new files still inherit its group.
  package func setPermissions(_ permissions: UInt16) throws(SystemError) {
    let passesOnGroup: Bool = self is Directory ? try status().inheritedGroup != nil : false
    let mode = mode_t(permissions) | (passesOnGroup ? S_ISGID : 0)
    try ignoringUnsupported { () throws(SystemError) in
      _ = try perform(.setAttributes, "set the mode of \"\(path)\"") { fchmod($0, mode) }
    }
  }

  /// Reports `operation` to the observer, and then runs the system call `call` on the descriptor. `action`
  /// completes the sentence "cannot …" in an error.
  @discardableResult
  func perform<Result: FixedWidthInteger & SignedInteger>(
    _ operation: FileOperation, _ action: @autoclosure () -> String, _ call: (Int32) -> Result
  ) throws(SystemError) -> Result {
    try descriptor.withNumber { (number: Int32) throws(SystemError) -> Result in
      do throws(SystemError) {
        try observer?.willPerform(operation, on: number)
      } catch {
        throw SystemError(error.code, action())
      }
      return try systemCall(action()) { call(number) }
    }
  }

  /// Runs `body`, and ignores errors which mean that the file system cannot store an attribute. FAT and
  /// similar file systems store no modes and only some times, which must not fail a transfer.
  func ignoringUnsupported(_ body: () throws(SystemError) -> Void) throws(SystemError) {
    do {
      try body()
    } catch {
      guard [EPERM, EOPNOTSUPP, ENOSYS, EINVAL].contains(error.code) else { throw error }
      return
    }
  }
}
