import CNearbyLinux
import Dispatch
import Glibc

/// inotify. Its reports are hints: they can be lost, and a change made through a network never raises one.
package final class FolderWatch: Sendable {
  package enum Change: Equatable, Sendable {
    case written, other
    /// The two halves of a rename share a cookie. A deletion has 0.
    case removed(cookie: UInt32)
    case movedIn(cookie: UInt32)
  }

  package enum Hint: Sendable {
    /// Something happened to `name` in the folder that `add` gave this number.
    case item(watch: Int32, name: [UInt8], Change)
    /// Reports were lost, or a watched folder itself moved or went.
    case everything
  }

  private static let nameChanges: Int32 =
    IN_CREATE | IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE | IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR

  private let queue: Descriptor

  package init() throws(SystemError) {
    queue = Descriptor(
      owning: try systemCall("watch folders") { inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)) })
  }

  /// Watches one folder, without its subfolders. Adding it again returns the same number.
  @discardableResult
  package func add(_ path: LocalPath, namesOnly: Bool = false) throws(SystemError) -> Int32 {
    let mask = UInt32(Self.nameChanges | (namesOnly ? 0 : IN_CLOSE_WRITE | IN_ATTRIB))
    return try systemCall("watch \"\(path)\"") {
      queue.withNumber { number in withCName(path.bytes) { inotify_add_watch(number, $0, mask) } }
    }
  }

  package func remove(_ watch: Int32) { _ = queue.withNumber { inotify_rm_watch($0, watch) } }

  /// Waits for hints. It returns none if the task is cancelled. Until it is called, the kernel holds them.
  package func next() async -> [Hint] {
    while !Task.isCancelled {
      let hints: [Hint] = drain()
      guard hints.isEmpty else { return hints }
      let readable = Waiter()
      let source: any DispatchSourceRead = queue.withNumber {
        DispatchSource.makeReadSource(fileDescriptor: $0)
      }
      source.setEventHandler { readable.wake() }
      source.setCancelHandler { [queue] in withExtendedLifetime(queue) {} }
      source.activate()
      await readable.wait()
      source.cancel()
    }
    return []
  }

  private func drain() -> [Hint] {
    var bytes: [UInt8] = Array(repeating: 0, count: 32 << 10)
    let count: Int = queue.withNumber { read($0, &bytes, bytes.count) }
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
