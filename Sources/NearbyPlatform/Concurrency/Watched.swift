/// A value behind a lock, which any thread may change and whose changes tasks can await.
///
/// It is the usual way in all targets to wait for shared state. Every change wakes every waiting task, and
/// every wait ends when its task is cancelled.
package final class Watched<Value: Sendable>: Sendable {
  private struct State {
    var value: Value
    /// The number of changes so far. A task compares it before suspending, so that no change is missed.
    var version: Int = 0
    let waiters = WaitList()

    /// Counts a change, and returns the waiters that the caller must wake after unlocking.
    mutating func advance() -> [Waiter] {
      version += 1
      return waiters.takeAll()
    }
  }

  private let state: Locked<State>

  package init(_ value: Value) { state = Locked(State(value: value)) }

  package var value: Value { state.withLock { $0.value } }

  /// A stream of the current value and then of the value after each change. A slow reader skips to the newest
  /// value.
  package var values: AsyncStream<Value> {
    let lastVersion = Locked<Int>(-1)
    return AsyncStream {
      guard (try? await self.waitForChange(after: lastVersion.withLock { $0 })) != nil else { return nil }
      let (value, version): (Value, Int) = self.state.withLock { ($0.value, $0.version) }
      lastVersion.withLock { $0 = version }
      return value
    }
  }

  /// Returns a stream of the part of the value that `select` picks. The stream yields the current part, and
  /// then yields again whenever the part differs from the last part yielded.
  package func changes<Part: Equatable & Sendable>(of select: @escaping @Sendable (Value) -> Part)
    -> AsyncStream<Part>
  {
    let lastReported = Locked<Part?>(nil)
    return AsyncStream {
      let last: Part? = lastReported.withLock { $0 }
      let next: Part? = try? await self.first { (value) -> Part? in
        let part: Part = select(value)
        return part == last ? nil : part
      }
      lastReported.withLock { $0 = next }
      return next
    }
  }

  package func set(_ value: Value) { update { $0 = value } }

  /// Runs `change` on the value under the lock, and then wakes all waiting tasks.
  @discardableResult
  package func update<Result, Failure>(_ change: (inout Value) throws(Failure) -> Result) throws(Failure)
    -> Result
  {
    var woken: [Waiter] = []
    defer { for waiter in woken { waiter.wake() } }
    return try state.withLock { (state) throws(Failure) in
      woken = state.advance()
      return try change(&state.value)
    }
  }

  /// Calls `select` on the current value and after each change, and returns the first result that is not nil.
  package func first<Result>(_ select: (Value) -> Result?) async throws -> Result {
    while true {
      let (result, version): (Result?, Int) = evaluate(select)
      if let result { return result }
      try await waitForChange(after: version)
    }
  }

  package func wait(until condition: (Value) -> Bool) async throws {
    let _: Bool = try await first { condition($0) ? true : nil }
  }

  /// Calls `claim` under the lock, at once and after each change, and returns the first result that is not
  /// nil. Testing and changing the value are thus atomic. When `claim` returns nil, it must leave the value
  /// unchanged.
  package func take<Result: Sendable>(_ claim: (inout Value) -> Result?) async throws -> Result {
    while true {
      let (result, version, woken): (Result?, Int, [Waiter]) = state.withLock { state in
        let result: Result? = claim(&state.value)
        return (result, state.version, result == nil ? [] : state.advance())
      }
      for waiter in woken { waiter.wake() }
      if let result { return result }
      try await waitForChange(after: version)
    }
  }

  /// Calls `attempt` under the lock, at once and after each change, until it returns true. When `attempt`
  /// returns false, it must leave the value unchanged.
  package func claim(_ attempt: (inout Value) -> Bool) async throws {
    let _: Bool = try await take { attempt(&$0) ? true : nil }
  }

  /// Applies `select` to the current value, and returns the result with the value's version.
  ///
  /// This is a separate function so that the caller holds no copy of the value while it waits. Such a copy
  /// would make each change copy the value's storage.
  private func evaluate<Result>(_ select: (Value) -> Result?) -> (Result?, version: Int) {
    let (value, version): (Value, Int) = state.withLock { ($0.value, $0.version) }
    return (select(value), version)
  }

  /// Suspends until the value has changed since `version`. Throws if the task is cancelled.
  private func waitForChange(after version: Int) async throws {
    let waiter: Waiter? = state.withLock { $0.version == version ? $0.waiters.add() : nil }
    await waiter?.wait()
    try Task.checkCancellation()
  }
}
