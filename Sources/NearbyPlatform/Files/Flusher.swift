import Dispatch

/// Makes files and folders of one file system durable, without waiting long for other programs' data.
///
/// Items are flushed several at a time, so that they share the disk's commits. A great many are flushed with
/// the whole file system instead, if little else is waiting to be written. Any thread may add, and calls block.
package final class Flusher: Sendable {
  private struct Entry {
    let item: any OpenItem
    let onFailure: @Sendable () -> Void
  }

  /// The descriptors that are held open, and the threads that wait for the disk.
  package static let batchSize: Int = 32
  private static let threads: Int = 16
  /// About what a disk writes in the time that one more flush takes.
  private static let bytesPerFlush: Int64 = 32 << 10

  private let whole: Directory?
  private let waiting = Locked<[Entry]>([])

  /// A flusher of each item by itself.
  package init() { whole = nil }

  /// A flusher for `count` items near `folder`, of which `bytes` may not have been written yet.
  package init(near folder: Directory, count: Int, bytes: Int64 = 0) {
    let isCheap: Bool =
      count > Self.threads && folder.flushesAsAWhole
      && (folder.unwrittenBytes ?? .max) - bytes <= Int64(count) * Self.bytesPerFlush
    whole = isCheap ? folder : nil
  }

  /// Whether `add` can be left out.
  package var flushesEverything: Bool { whole != nil }

  /// Takes an item to flush. A file is then closed, so it must be of no more use.
  ///
  /// After a failed flush the kernel may go on showing bytes that it never wrote, and say nothing the next
  /// time. `onFailure` is the one chance to get rid of them.
  package func add(_ item: any OpenItem, onFailure: @escaping @Sendable () -> Void = {}) throws(SystemError) {
    guard whole == nil else { return }
    (item as? File)?.startWriteBack(0..<0)
    let batch: [Entry] = waiting.withLock { waiting in
      waiting.append(Entry(item: item, onFailure: onFailure))
      return waiting.count < Self.batchSize ? [] : exchange(&waiting, with: [])
    }
    try Self.flush(batch)
  }

  /// Returns once all that was added is on disk.
  package func finish() throws(SystemError) {
    try whole?.flushFileSystem()
    // Before Linux 5.17 that hides a failure of the file system's own log, and this does not.
    try whole?.flush()
    try Self.flush(waiting.withLock { exchange(&$0, with: []) })
  }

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
    for _ in 1..<min(batch.count, threads) {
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
