/// The kinds of file operation that are reported to a `FileObserver`.
package enum FileOperation: Sendable {
  case open, list, status, read
  case create, write, resize, setAttributes, rename, remove
  /// The operation makes one file's contents, or one folder's list of names, durable.
  case flush
  case flushFileSystem
  /// The operation closes a file that was written.
  case close
  /// The operation measures how much data the kernel has not yet written to disk.
  case measureBacklog
  /// The operation is a database transaction, which is normally durable once it returns.
  case record
}

/// A hook that is called before each file operation, so that tests can record operations and inject failures.
/// A `Directory` passes its observer to every file and folder that is opened through it.
package protocol FileObserver: Sendable {
  /// Receives each operation before it runs, with the descriptor that it uses or -1 if there is none.
  /// Throwing makes the operation fail.
  func willPerform(_ operation: FileOperation, on descriptor: Int32) throws(SystemError)
}
