/// One suspension of one task. It ends on `wake` or when the task is cancelled.
///
/// Cancellation takes only this small lock. A handler that took the lock of what is waited for could deadlock
/// against a thread that resumes the same task while holding it.
package final class Waiter: Sendable {
  private let state = Locked<(isOver: Bool, continuation: CheckedContinuation<Void, Never>?)>(
    (false, nil))

  fileprivate var isOver: Bool { state.withLock { $0.isOver } }

  package func wake() {
    state.withLock { state in
      state.isOver = true
      return state.continuation.take()
    }?.resume()
  }

  package func wait() async {
    await withTaskCancellationHandler {
      await withCheckedContinuation { continuation in
        let isOver: Bool = state.withLock { state in
          if !state.isOver { state.continuation = continuation }
          return state.isOver
        }
        if isOver { continuation.resume() }
      }
    } onCancel: {
      wake()
    }
  }
}

/// The tasks waiting for something to change: a condition variable for `async` code. `Watched` and the event
/// loop's waits are both made of it.
///
/// Invariant behind `@unchecked Sendable`: it is touched only under the lock that guards that something.
package final class WaitList: @unchecked Sendable {
  private var waiters: [Waiter] = []

  package init() {}

  package func add() -> Waiter {
    let waiter = Waiter()
    waiters.removeAll(where: \.isOver)
    waiters.append(waiter)
    return waiter
  }

  package func wakeAll() { for waiter in takeAll() { waiter.wake() } }

  /// For waking them after the lock is let go, so that they do not run straight into it.
  package func takeAll() -> [Waiter] {
    defer { waiters = [] }
    return waiters
  }
}
