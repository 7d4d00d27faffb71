import CNearbyLinux
import Dispatch
import Glibc

/// An inotify instance that reports changes in a set of folders. The outbox uses it to notice new items.
///
/// Its reports are only hints, so callers must check the folder itself. Reports can be lost, and a change
/// that another machine makes to a network file system produces none.
package final class FolderWatch: Sendable {
  /// What happened to a name in a watched folder.
  package enum Change: Equatable, Sendable {
    /// `written` means that a writer closed the file. `other` means a creation or a change of attributes.
    case written, other
    /// The name was deleted or moved away. A move has the same cookie as its `movedIn`, and a deletion has 0.
    case removed(cookie: UInt32)
    case movedIn(cookie: UInt32)
  }

  /// One report from inotify.
  package enum Hint: Sendable {
    /// `name` changed in the folder for which `add` returned the number `watch`.
    case item(watch: Int32, name: [UInt8], Change)
    /// Anything may have changed: reports were lost, or a watched folder was itself moved, removed or
    /// altered.
    case everything
  }

  private static let nameChanges: Int32 =
    IN_CREATE | IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE | IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR

  private let inotify: Descriptor

  package init() throws(SystemError) {
    inotify = Descriptor(
      owning: try systemCall("watch folders") { inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)) })
  }

  /// Starts to watch one folder, without its subfolders, and returns the watch's number. Adding the same
  /// folder again returns the same number. With `namesOnly`, writes and changes of attributes are not
  /// reported.
  @discardableResult
  package func add(_ path: LocalPath, namesOnly: Bool = false) throws(SystemError) -> Int32 {
    let mask = UInt32(Self.nameChanges | (namesOnly ? 0 : IN_CLOSE_WRITE | IN_ATTRIB))
    return try systemCall("watch \"\(path)\"") {
      inotify.withNumber { number in withCName(path.bytes) { inotify_add_watch(number, $0, mask) } }
    }
  }

  package func remove(_ watch: Int32) { _ = inotify.withNumber { inotify_rm_watch($0, watch) } }

  /// Waits for hints and returns them, or returns an empty array if the task is cancelled. The kernel queues
  /// hints between calls.
  package func next() async -> [Hint] {
    while !Task.isCancelled {
      let hints: [Hint] = readHints()
      guard hints.isEmpty else { return hints }
      let readable = Waiter()
      let source: any DispatchSourceRead = inotify.withNumber {
        DispatchSource.makeReadSource(fileDescriptor: $0)
      }
      source.setEventHandler { readable.wake() }
      // The descriptor must stay open until Dispatch has finished cancelling the source.
      source.setCancelHandler { [inotify] in withExtendedLifetime(inotify) {} }
      source.activate()
      await readable.wait()
      source.cancel()
    }
    return []
  }

  private func readHints() -> [Hint] {
    var bytes: [UInt8] = Array(repeating: 0, count: 32 << 10)
    let count: Int = inotify.withNumber { read($0, &bytes, bytes.count) }
    let headerSize: Int = MemoryLayout<inotify_event>.size
    var hints: [Hint] = []
    var offset: Int = 0
    while offset + headerSize <= count {
      let event: inotify_event = bytes.withUnsafeBytes {
        $0.loadUnaligned(fromByteOffset: offset, as: inotify_event.self)
      }
      let name: [UInt8] = Array(bytes[(offset + headerSize)...].prefix(Int(event.len)).prefix { $0 != 0 })
      hints.append(name.isEmpty ? .everything : .item(watch: event.wd, name: name, change(in: event)))
      offset += headerSize + Int(event.len)
    }
    return hints
  }

  private func change(in event: inotify_event) -> Change {
    func has(_ flags: Int32) -> Bool { event.mask & UInt32(flags) != 0 }
    if has(IN_MOVED_FROM | IN_DELETE) { return .removed(cookie: event.cookie) }
    if has(IN_MOVED_TO) { return .movedIn(cookie: event.cookie) }
    return has(IN_CLOSE_WRITE) ? .written : .other
  }
}
