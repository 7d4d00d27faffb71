import FoundationEssentials
import Glibc

/// A pipe, terminal or file that is read sequentially. Commands use it for standard input, the keyboard and
/// small files such as the configuration. Only one task should read it at a time.
package struct Input: Sendable {
  let descriptor: Descriptor
  /// The name of the input in error messages.
  let name: String

  /// Returns standard input. The descriptor is a duplicate, so releasing the result leaves standard input
  /// open.
  package static func standard() throws(SystemError) -> Input {
    let name: String = "standard input"
    let copy: Int32 = try systemCall("read \(name)") { fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) }
    return Input(descriptor: Descriptor(owning: copy), name: name)
  }

  /// Opens the file at `path`, following symlinks. Returns nil if nothing exists at `path`.
  package static func file(at path: LocalPath) throws(SystemError) -> Input? {
    do {
      let number: Int32 = try systemCall("read \(path)") {
        withCName(path.bytes) { open($0, O_RDONLY | O_CLOEXEC | O_NOCTTY) }
      }
      return Input(descriptor: Descriptor(owning: number), name: path.description)
    } catch {
      if error.code == ENOENT || error.code == ENOTDIR { return nil }
      throw error
    }
  }

  package var isTerminal: Bool { descriptor.withNumber { isatty($0) == 1 } }

  /// Whether the input is a character device, such as `/dev/null` or a terminal.
  package var isDevice: Bool {
    var status = stat()
    return descriptor.withNumber { fstat($0, &status) } == 0 && status.st_mode & S_IFMT == S_IFCHR
  }

  /// Blocks until the input ends, and returns all its bytes. Returns nil if there are more than `limit`
  /// bytes.
  package func readToEnd(atMost limit: Int) throws(SystemError) -> [UInt8]? {
    var bytes: [UInt8] = []
    while let piece = try readNow(atMost: 16 << 10) {
      bytes += piece
      if bytes.count > limit { return nil }
    }
    return bytes
  }

  /// Waits for the next bytes and returns them, or returns nil at the end of the input. Cancelling the task
  /// ends the wait and consumes no bytes.
  package func read(atMost limit: Int) async throws -> Data? {
    try Task.checkCancellation()
    return try await onBlockingThreads {
      if try isReady(orWokenBy: -1, waiting: false) { return try readNow(atMost: limit) }
      // `poll` also watches one end of this pair, so that the cancellation handler can interrupt the wait.
      var ends: [Int32] = [-1, -1]
      let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
      try systemCall("read \(name)") { socketpair(AF_UNIX, type, 0, &ends) }
      let cancelReader = Descriptor(owning: ends[0])
      let cancelWriter = Descriptor(owning: ends[1])
      return try await withTaskCancellationHandler {
        _ = try cancelReader.withNumber { try isReady(orWokenBy: $0, waiting: true) }
        try Task.checkCancellation()
        return try readNow(atMost: limit)
      } onCancel: {
        _ = cancelWriter.withNumber { shutdown($0, Int32(SHUT_WR)) }
      }
    }
  }

  /// Returns whether the input can be read without blocking. With `waiting`, first blocks until the input or
  /// the descriptor `cancelReader` is readable. Pass -1 for no such descriptor.
  private func isReady(orWokenBy cancelReader: Int32, waiting: Bool) throws(SystemError) -> Bool {
    try descriptor.withNumber { (number: Int32) throws(SystemError) in
      var requests: [pollfd] = [number, cancelReader].map {
        pollfd(fd: $0, events: Int16(POLLIN), revents: 0)
      }
      try systemCall("read \(name)") { poll(&requests, 2, waiting ? -1 : 0) }
      return requests[0].revents != 0
    }
  }

  /// Makes one `read` call, which may block. Returns nil at the end of the input.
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
