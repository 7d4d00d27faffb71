/// The kinds of step that the file layer takes.
package enum FileOperation: Sendable {
  case open, list, status, read
  case create, write, resize, setAttributes, rename, remove
  /// Makes one file's contents, or one folder's list of names, durable.
  case flush
  case flushFileSystem
  /// Closes a file that was written.
  case close
  /// Asks how much data waits to be written.
  case measureBacklog
  /// A change to a database, which is durable once it returns.
  case record
}

/// The seam for fault injection. A directory hands its observer to everything opened beneath it.
package protocol FileObserver: Sendable {
  /// Called before each step with the descriptor it works on, or -1. Throwing fails the step.
  func willPerform(_ operation: FileOperation, on descriptor: Int32) throws(SystemError)
}
