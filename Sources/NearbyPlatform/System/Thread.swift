import Glibc

/// A box that carries a closure through the context pointer of `pthread_create`.
private final class ThreadBody {
  let run: @Sendable () -> Void
  init(_ run: @escaping @Sendable () -> Void) { self.run = run }
}

/// Runs `body` on a new detached thread.
package func startThread(_ body: @escaping @Sendable () -> Void) throws(SystemError) {
  let context: Unmanaged<ThreadBody> = .passRetained(ThreadBody(body))
  var thread: pthread_t = 0
  let code: Int32 = pthread_create(
    &thread, nil,
    { pointer in
      if let pointer { Unmanaged<ThreadBody>.fromOpaque(pointer).takeRetainedValue().run() }
      return nil
    }, context.toOpaque())
  guard code == 0 else {
    context.release()
    throw SystemError(code, "start a thread")
  }
  pthread_detach(thread)
}
