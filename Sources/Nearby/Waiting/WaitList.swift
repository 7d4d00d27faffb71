import Platform

/// One suspension of one task. It ends on `wake` or when the task is cancelled.
///
/// Cancellation takes only this small lock. A handler that took the loop's lock could deadlock against a
/// thread that resumes the same task while holding it.
final class Waiter: Sendable {
  private let state: Locked<(isOver: Bool, continuation: CheckedContinuation<Void, Never>?)> = Locked(
    (false, nil))

  var isOver: Bool { state.withLock { $0.isOver } }

  func wake() {
    state.withLock { state in
      state.isOver = true
      return state.continuation.take()
    }?.resume()
  }

  func wait() async {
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

/// The tasks waiting for something to change: a condition variable for `async` code.
///
/// Invariant behind `@unchecked Sendable`: it is touched only under the lock that guards that something.
final class WaitList: @unchecked Sendable {
  private var waiters: [Waiter] = []

  func add() -> Waiter {
    let waiter: Waiter = Waiter()
    waiters.removeAll(where: \.isOver)
    waiters.append(waiter)
    return waiter
  }

  func wakeAll() { for waiter in takeAll() { waiter.wake() } }

  /// For waking them after the lock is let go, so that they do not run straight into it.
  func takeAll() -> [Waiter] {
    defer { waiters = [] }
    return waiters
  }
}

typealias Deadline = SuspendingClock.Instant

extension Deadline {
  /// A deadline from a caller's timeout, however absurd.
  static func after(_ timeout: Duration) -> Deadline { .now + min(max(timeout, .zero), .seconds(Int32.max)) }
}

extension EventLoop {
  /// Runs `attempt` under the lock, and again whenever `list` is woken, until it gives a value.
  func wait<Value>(on list: WaitList, for attempt: () throws -> Value?) async throws -> Value {
    while true {
      if let value = try await wait(on: list, until: nil, for: attempt) { return value }
    }
  }

  /// The same, but nil once `deadline` has passed.
  func wait<Value>(on list: WaitList, until deadline: Deadline?, for attempt: () throws -> Value?)
    async throws -> Value?
  {
    var timer: Token?
    defer { if timer != nil { locked { cancelTimer(timer) } } }
    while true {
      try Task.checkCancellation()
      let (value, waiter): (Value?, Waiter?) = try locked {
        if let value = try attempt() { return (value, nil) }
        if let deadline {
          guard .now < deadline else { return (nil, nil) }
          if timer == nil { timer = schedule(after: deadline - .now, list.wakeAll) }
        }
        return (nil, list.add())
      }
      guard let waiter else { return value }
      await waiter.wait()
    }
  }
}
