import Dispatch
import NearbyPlatform

/// The thread on which one call runs, and the means to interrupt it.
package final class HTTPCallThread: Sendable {
  private struct State {
    var isCancelled: Bool = false
    var interrupt: (@Sendable () -> Void)?
  }

  private let state: Locked<State> = Locked(State())

  /// Blocks until `work` ends, cancelling it if the call is cancelled.
  package func wait<Value: Sendable>(for work: @escaping @Sendable () async throws -> Value) throws -> Value {
    let done: DispatchSemaphore = DispatchSemaphore(value: 0)
    let pending: PendingWork<Value> = PendingWork(work) { done.signal() }
    let wasCancelled: Bool = state.withLock { state in
      state.interrupt = { pending.cancel() }
      return state.isCancelled
    }
    if wasCancelled { pending.cancel() }
    done.wait()
    state.withLock { $0.interrupt = nil }
    return try (pending.result ?? .failure(CancellationError())).get()
  }

  var isCancelled: Bool { state.withLock { $0.isCancelled } }

  func cancel() {
    let interrupt: (@Sendable () -> Void)? = state.withLock { state in
      state.isCancelled = true
      return state.interrupt
    }
    interrupt?()
  }
}
