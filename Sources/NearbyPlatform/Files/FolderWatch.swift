import CNearbyLinux
import Dispatch
import Glibc

/// inotify. Its reports are hints: they can be lost, and a change made through a network never raises one.
package final class FolderWatch: Sendable {
  package enum Hint: Sendable {
    /// Something happened to `name` in the folder that `add` gave this number.
    case item(watch: Int32, name: [UInt8], wasWritten: Bool)
    /// Reports were lost, or a watched folder itself moved or went.
    case everything
  }

  private static let mask: UInt32 = UInt32(
    IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE | IN_ATTRIB | IN_DELETE_SELF
      | IN_MOVE_SELF | IN_ONLYDIR)

  private let queue: Descriptor

  package init() throws(SystemError) {
    queue = Descriptor(
      owning: try systemCall("watch folders") { inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)) })
  }

  /// Watches one folder, without its subfolders. Adding it again returns the same number.
  @discardableResult
  package func add(_ path: LocalPath) throws(SystemError) -> Int32 {
    try systemCall("watch \"\(path)\"") {
      queue.withNumber { number in withCName(path.bytes) { inotify_add_watch(number, $0, Self.mask) } }
    }
  }

  package func remove(_ watch: Int32) { _ = queue.withNumber { inotify_rm_watch($0, watch) } }

  /// Waits for hints. It returns none if the task is cancelled. Until it is called, the kernel holds them.
  package func next() async -> [Hint] {
    while !Task.isCancelled {
      let hints: [Hint] = drain()
      guard hints.isEmpty else { return hints }
      let (readiness, signal) = AsyncStream<Void>.makeStream()
      let source: any DispatchSourceRead = queue.withNumber {
        DispatchSource.makeReadSource(fileDescriptor: $0)
      }
      source.setEventHandler { signal.finish() }
      source.setCancelHandler { [queue] in withExtendedLifetime(queue) {} }
      source.activate()
      for await _ in readiness {}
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
      let wasWritten: Bool = event.mask & UInt32(IN_CLOSE_WRITE) != 0
      hints.append(name.isEmpty ? .everything : .item(watch: event.wd, name: name, wasWritten: wasWritten))
      offset += headerSize + Int(event.len)
    }
    return hints
  }
}
