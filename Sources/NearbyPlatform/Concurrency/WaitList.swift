/// A single-use wait of one task, which ends when `wake` is called or the task is cancelled. `WaitList`
/// creates a waiter for each waiting task.
///
/// The cancellation handler takes only the waiter's own lock. If it took the lock of the awaited state, it
/// could deadlock with a thread that resumes the same task while holding that lock.
package final class Waiter: Sendable {
  private let state = Locked<(isOver: Bool, continuation: CheckedContinuation<Void, Never>?)>(
    (false, nil))

  fileprivate var isOver: Bool { state.withLock { $0.isOver } }

  package func wake() {
    let continuation: CheckedContinuation<Void, Never>? = state.withLock { state in
      state.isOver = true
      return state.continuation.take()
    }
    continuation?.resume()
  }

  /// Suspends until `wake` is called or the task is cancelled. Returns at once if either has already
  /// happened.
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

/// A condition variable for `async` code: the list of tasks that wait for some state to change. `Watched` and
/// the waits on the event loop are built on it.
///
/// Invariant behind `@unchecked Sendable`: the list is accessed only under the lock that guards the awaited
/// state.
package final class WaitList: @unchecked Sendable {
  private var waiters: [Waiter] = []

  package init() {}

  /// Registers and returns a new waiter. The caller awaits the waiter after releasing its lock.
  package func add() -> Waiter {
    let waiter = Waiter()
    waiters.removeAll(where: \.isOver)
    waiters.append(waiter)
    return waiter
  }

  package func wakeAll() { for waiter in takeAll() { waiter.wake() } }

  /// Removes and returns all waiters. The caller wakes them after releasing its lock, so that the woken tasks
  /// do not immediately block on that lock.
  package func takeAll() -> [Waiter] {
    defer { waiters = [] }
    return waiters
  }
}
