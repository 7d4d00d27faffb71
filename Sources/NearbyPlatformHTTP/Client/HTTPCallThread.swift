import NearbyPlatform

/// The blocking thread on which one `HTTPCall` runs. The closure that supplies a request body receives it,
/// and uses it to wait for `async` work in a way that cancelling the call interrupts.
package struct HTTPCallThread: Sendable {
  let isCancelled = Watched<Bool>(false)

  /// Runs `work` and blocks until it ends. If the HTTP call is cancelled, `work` is cancelled too.
  package func wait<Value: Sendable>(for work: @escaping @Sendable () async throws -> Value) throws -> Value {
    try blockThread {
      try await interruptible(work) {
        try await isCancelled.wait { $0 }
        return CancellationError()
      }
    }
  }
}
