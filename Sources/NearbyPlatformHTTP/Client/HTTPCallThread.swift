import NearbyPlatform

/// The thread on which one call runs, and the means to interrupt it.
package struct HTTPCallThread: Sendable {
  let isCancelled = Watched<Bool>(false)

  /// Blocks until `work` ends, cancelling it if the call is cancelled.
  package func wait<Value: Sendable>(for work: @escaping @Sendable () async throws -> Value) throws -> Value {
    try blockThread {
      try await interruptible(work) {
        try await isCancelled.wait { $0 }
        return CancellationError()
      }
    }
  }
}
