import FoundationEssentials
import Glibc

/// Bytes from a pipe, terminal or file, read in order.
package struct Input: Sendable {
  let descriptor: Descriptor
  let name: String

  package static func standard() throws(SystemError) -> Input {
    let name: String = "standard input"
    let copy: Int32 = try systemCall("read \(name)") { fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) }
    return Input(descriptor: Descriptor(owning: copy), name: name)
  }

  /// Follows links. Nil when nothing is at `path`.
  package static func file(at path: LocalPath) throws(SystemError) -> Input? {
    let text: [CChar] = path.bytes.map { CChar(truncatingIfNeeded: $0) } + [0]
    do {
      let number: Int32 = try systemCall("read \(path)") { open(text, O_RDONLY | O_CLOEXEC | O_NOCTTY) }
      return Input(descriptor: Descriptor(owning: number), name: path.description)
    } catch {
      if error.code == ENOENT || error.code == ENOTDIR { return nil }
      throw error
    }
  }

  package var isTerminal: Bool { descriptor.withNumber { isatty($0) == 1 } }

  /// True for `/dev/null` and its like.
  package var isDevice: Bool {
    var status: stat = stat()
    return descriptor.withNumber { fstat($0, &status) } == 0 && status.st_mode & S_IFMT == S_IFCHR
  }

  /// Blocks until the end. Nil when there is more than `limit`.
  package func readToEnd(atMost limit: Int) throws(SystemError) -> [UInt8]? {
    var bytes: [UInt8] = []
    while let piece = try readNow(atMost: 16 << 10) {
      bytes += piece
      if bytes.count > limit { return nil }
    }
    return bytes
  }

  /// Waits for the next bytes; nil at the end. Cancellation ends the wait and consumes nothing.
  package func read(atMost limit: Int) async throws -> Data? {
    try Task.checkCancellation()
    return try await onBlockingThreads {
      if try isReady(orWokenBy: -1, waiting: false) { return try readNow(atMost: limit) }
      var ends: [Int32] = [-1, -1]
      let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
      try systemCall("read \(name)") { socketpair(AF_UNIX, type, 0, &ends) }
      let alarm = Descriptor(owning: ends[0])
      let bell = Descriptor(owning: ends[1])
      return try await withTaskCancellationHandler {
        _ = try alarm.withNumber { try isReady(orWokenBy: $0, waiting: true) }
        try Task.checkCancellation()
        return try readNow(atMost: limit)
      } onCancel: {
        _ = bell.withNumber { shutdown($0, Int32(SHUT_WR)) }
      }
    }
  }

  private func isReady(orWokenBy alarm: Int32, waiting: Bool) throws(SystemError) -> Bool {
    try descriptor.withNumber { (number: Int32) throws(SystemError) in
      var requests: [pollfd] = [number, alarm].map { pollfd(fd: $0, events: Int16(POLLIN), revents: 0) }
      try systemCall("read \(name)") { poll(&requests, 2, waiting ? -1 : 0) }
      return requests[0].revents != 0
    }
  }

  private func readNow(atMost limit: Int) throws(SystemError) -> Data? {
    let storage: UnsafeMutableRawPointer = .allocate(byteCount: limit, alignment: 16)
    let count: Int
    do {
      count = try systemCall("read \(name)") { descriptor.withNumber { Glibc.read($0, storage, limit) } }
    } catch {
      storage.deallocate()
      throw error
    }
    let data = Data(
      bytesNoCopy: storage, count: count, deallocator: .custom { pointer, _ in pointer.deallocate() })
    return count == 0 ? nil : data
  }
}
