import Glibc

/// Asynchronous waits for descriptors that do not belong to a node's event loop, such as the control socket.
/// A wait ends when its task is cancelled.
extension Descriptor {
  /// The event loop that all these waits share. It is created on first use.
  private static let loop = Locked<EventLoop?>(nil)

  /// Runs the system call `call` on this non-blocking descriptor, and returns its result. Each time the call
  /// would block, waits for `readiness` and retries. `action` completes the sentence "cannot …" in an error.
  package func whenReady<Result: FixedWidthInteger & SignedInteger>(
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

  /// Suspends until the descriptor is ready. If the task is cancelled, returns without throwing.
  package func wait(until readiness: EventLoop.Readiness) async throws {
    let loop: EventLoop = try Self.loop.withLock { shared in
      let loop = try shared ?? EventLoop()
      shared = loop
      return loop
    }
    // epoll accepts each descriptor only once, and another task may already be waiting on this descriptor.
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
