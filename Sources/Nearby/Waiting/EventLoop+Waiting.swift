import NearbyPlatform

/// A point in time for timeouts. Its clock stops while the machine sleeps.
typealias Deadline = SuspendingClock.Instant

extension Deadline {
  /// Returns the deadline that is `timeout` from now. The timeout is clamped, so that no value can overflow.
  static func after(_ timeout: Duration) -> Deadline { .now + min(max(timeout, .zero), .seconds(Int32.max)) }
}

extension EventLoop {
  /// Runs `attempt` under the loop's lock, and again whenever `list` is woken, until it returns a value.
  /// Throws `CancellationError` if the task is cancelled.
  func wait<Value>(on list: WaitList, for attempt: () throws -> Value?) async throws -> Value {
    while true {
      if let value = try await wait(on: list, until: nil, for: attempt) { return value }
    }
  }

  /// Waits as `wait(on:for:)` does, but returns nil once `deadline` has passed.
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
