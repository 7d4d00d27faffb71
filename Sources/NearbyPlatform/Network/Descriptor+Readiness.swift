import Glibc

/// Waiting for sockets that belong to no node. A wait ends when its task is cancelled.
extension Descriptor {
  private static let loop = Result<EventLoop, SystemError> { () throws(SystemError) in try EventLoop()
  }

  /// Repeats `call` on a non-blocking descriptor, whenever that is ready, until it no longer would block.
  func whenReady<Result: FixedWidthInteger & SignedInteger>(
    _ readiness: EventLoop.Readiness, _ action: String, _ call: (Int32) -> Result
  ) async throws -> Result {
    while true {
      try Task.checkCancellation()
      do {
        return try systemCall(action) { withNumber(call) }
      } catch {
        guard error.code == EAGAIN else { throw error }
      }
      try await wait(until: readiness)
    }
  }

  func wait(until readiness: EventLoop.Readiness) async throws {
    let loop: EventLoop = try Self.loop.get()
    // epoll takes each descriptor once, and the reader may be waiting on this one.
    let copy = Descriptor(
      owning: try systemCall("wait for a socket") { withNumber { fcntl($0, F_DUPFD_CLOEXEC, 3) } })
    let (signal, continuation): (AsyncStream<Void>, AsyncStream<Void>.Continuation) = AsyncStream.makeStream()
    var token: EventLoop.Token?
    try loop.locked {
      token = try loop.watch(copy, for: readiness) { _ in
        loop.unwatch(token)
        continuation.finish()
      }
    }
    for await _ in signal {}
    loop.locked { loop.unwatch(token) }
  }
}
