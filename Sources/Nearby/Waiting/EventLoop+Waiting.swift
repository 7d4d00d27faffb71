import NearbyPlatform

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
