import Glibc

/// Standard output or standard error, to which the commands write everything that they print. Writes are
/// unbuffered and block.
package struct StandardStream: Sendable {
  package static let output = StandardStream(number: STDOUT_FILENO, name: "standard output")
  package static let error = StandardStream(number: STDERR_FILENO, name: "standard error")

  private let number: Int32
  private let name: String

  package var isTerminal: Bool { isatty(number) == 1 }

  /// Whether the stream is connected directly to systemd's journal.
  ///
  /// A program with redirected output still inherits `JOURNAL_STREAM`, so that variable counts only if it
  /// names this stream's device and inode. A desktop may also open a journal stream that the variable does
  /// not name. Such a stream is recognised by the path of the socket at its other end.
  package var isJournal: Bool {
    var status = stat()
    guard fstat(number, &status) == 0 else { return false }
    if getenv("JOURNAL_STREAM").map({ String(cString: $0) }) == "\(status.st_dev):\(status.st_ino)" {
      return true
    }
    // The journal's socket is `systemd/journal/stdout`, or `systemd/journal.NAME/stdout` for a namespace.
    let peer: [Substring] = peerPath.split(separator: "/").suffix(3)
    return peer.count == 3 && peer[0] == "systemd" && peer[1].hasPrefix("journal") && peer[2] == "stdout"
  }

  /// The path of the Unix socket at the stream's other end. It is empty if the stream is not connected to a
  /// named Unix socket.
  private var peerPath: String {
    var address = sockaddr_un()
    var length = socklen_t(MemoryLayout<sockaddr_un>.size)
    let result: Int32 = withUnsafeMutableBytes(of: &address) {
      getpeername(number, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), &length)
    }
    guard result == 0, address.sun_family == AF_UNIX else { return "" }
    return withUnsafeBytes(of: address.sun_path) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
  }

  /// Whether this process is in the foreground of the stream's terminal. It is false only for a job that the
  /// shell has put in the background.
  package var isForeground: Bool { isForegroundJob(on: number) }

  /// The terminal's current size, or nil if the stream is not a terminal or reports no size.
  package var size: (columns: Int, rows: Int)? {
    var window = winsize()
    guard ioctl(number, UInt(TIOCGWINSZ), &window) == 0, window.ws_col > 0, window.ws_row > 0 else {
      return nil
    }
    return (Int(window.ws_col), Int(window.ws_row))
  }

  /// The error that a write would throw if the stream is a pipe whose reader has closed it, and otherwise
  /// nil.
  package var closedPipe: SystemError? {
    var request = pollfd(fd: number, events: 0, revents: 0)
    poll(&request, 1, 0)
    return request.revents & Int16(POLLERR) == 0 ? nil : SystemError(EPIPE, "write to \(name)")
  }

  package func write(_ text: String) throws(SystemError) {
    var text: String = text
    try text.withUTF8 { bytes in
      Result { () throws(SystemError) in try write(UnsafeRawBufferPointer(bytes)) }
    }.get()
  }

  /// Blocks until every byte is written.
  package func write(_ bytes: UnsafeRawBufferPointer) throws(SystemError) {
    var rest: UnsafeRawBufferPointer = bytes
    while !rest.isEmpty {
      do {
        let count: Int = try systemCall("write to \(name)") {
          Glibc.write(number, rest.baseAddress, rest.count)
        }
        rest = UnsafeRawBufferPointer(rebasing: rest[count...])
      } catch {
        // Another program that shares the descriptor may have made it non-blocking, so the write waits and
        // retries.
        guard error.code == EAGAIN else { throw error }
        var request = pollfd(fd: number, events: Int16(POLLOUT), revents: 0)
        poll(&request, 1, -1)
      }
    }
  }
}

/// Returns whether this process is in the foreground job of `terminal`. A descriptor that is not the
/// process's controlling terminal has no job control, and counts as foreground.
func isForegroundJob(on terminal: Int32) -> Bool {
  let group: pid_t = tcgetpgrp(terminal)
  return group <= 0 || group == getpgrp()
}
