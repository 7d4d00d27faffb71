import Dispatch

/// Makes many files and folders of one file system durable, without waiting long for other programs' data.
/// The receiver uses it when it commits items.
///
/// Files are flushed in concurrent batches, so that they share the file system's journal commits. If there
/// are many files and little other data is unwritten, one flush of the whole file system is used instead. Any
/// thread may call `add`, and calls block.
package final class Flusher: Sendable {
  private struct Entry {
    let item: any OpenItem
    let onFailure: @Sendable () -> Void
  }

  /// The number of files and folders that are held open and then flushed together.
  package static let batchSize: Int = 32
  /// The maximum number of threads that flush one batch.
  private static let threadLimit: Int = 16
  /// Roughly the number of bytes that a disk writes in the time that one separate flush takes.
  private static let bytesPerFlush: Int64 = 32 << 10

  /// A folder on the file system that `finish` flushes as a whole, or nil if each file is flushed separately.
  private let fileSystem: Directory?
  private let waiting = Locked<[Entry]>([])

  /// Creates a flusher that flushes each file and folder separately.
  package init() { fileSystem = nil }

  /// Creates a flusher for `count` files and folders on the file system of `folder`, and chooses the cheaper
  /// way to flush them. `bytes` is how much of their own data may still be unwritten.
  package init(near folder: Directory, count: Int, bytes: Int64 = 0) {
    let isCheap: Bool =
      count > Self.threadLimit && folder.flushesAsAWhole
      && (folder.unwrittenBytes ?? .max) - bytes <= Int64(count) * Self.bytesPerFlush
    fileSystem = isCheap ? folder : nil
  }

  /// Writes to disk what `finish` would have to write now, if that flushes the whole file system. It makes
  /// nothing durable and reports no error, and only shortens the later flush.
  package func writeAhead() { fileSystem?.writeBackFileSystem() }

  /// Whether `finish` flushes the whole file system, in which case callers need not call `add`.
  package var flushesEverything: Bool { fileSystem != nil }

  /// Adds a file or folder to flush. A file is closed after its flush, so the caller must not use it again.
  ///
  /// `onFailure` is called if the flush fails, and is the only chance to discard the file. After a failed
  /// flush the kernel may keep serving bytes that it never wrote, and report no error on the next flush.
  package func add(_ item: any OpenItem, onFailure: @escaping @Sendable () -> Void = {}) throws(SystemError) {
    guard fileSystem == nil else { return }
    (item as? File)?.startWriteBack(0..<0)
    let batch: [Entry] = waiting.withLock { waiting in
      waiting.append(Entry(item: item, onFailure: onFailure))
      return waiting.count < Self.batchSize ? [] : exchange(&waiting, with: [])
    }
    try Self.flush(batch)
  }

  /// Blocks until everything that was added is on disk.
  package func finish() throws(SystemError) {
    try fileSystem?.flushFileSystem()
    // Before Linux 5.17, `syncfs` hides a failure of the file system's journal, whereas `fsync` reports it.
    try fileSystem?.flush()
    try Self.flush(waiting.withLock { exchange(&$0, with: []) })
  }

  /// Flushes `batch` on several threads, including the calling thread, and throws the first failure.
  private static func flush(_ batch: [Entry]) throws(SystemError) {
    guard !batch.isEmpty else { return }
    let state = Locked<(rest: [Entry], failure: SystemError?)>((batch, nil))
    let work: @Sendable () -> Void = {
      while let entry = state.withLock({ $0.rest.popLast() }) {
        do throws(SystemError) {
          try entry.item.flush()
          try (entry.item as? File)?.close()
        } catch {
          entry.onFailure()
          state.withLock { $0.failure = $0.failure ?? error }
        }
      }
    }
    let helpers = DispatchGroup()
    for _ in 1..<min(batch.count, threadLimit) {
      helpers.enter()
      do {
        try startThread {
          work()
          helpers.leave()
        }
      } catch {
        helpers.leave()
      }
    }
    work()
    helpers.wait()
    if let failure = state.withLock({ $0.failure }) { throw failure }
  }
}
