/// A value that threads change and tasks wait on. Every wait ends when its task is cancelled.
package final class Watched<Value: Sendable>: Sendable {
  private struct State {
    var value: Value
    var version: Int = 0
    let waiters = WaitList()

    mutating func advance() -> [Waiter] {
      version += 1
      return waiters.takeAll()
    }
  }

  private let state: Locked<State>

  package init(_ value: Value) { state = Locked(State(value: value)) }

  package var value: Value { state.withLock { $0.value } }

  /// The value now, and then after each change. A slow reader sees only the newest.
  package var values: AsyncStream<Value> {
    let seen = Locked<Int>(-1)
    return AsyncStream {
      guard (try? await self.change(after: seen.withLock { $0 })) != nil else { return nil }
      let (value, version): (Value, Int) = self.state.withLock { ($0.value, $0.version) }
      seen.withLock { $0 = version }
      return value
    }
  }

  /// What `select` makes of the value: now, and then whenever that differs.
  package func changes<Part: Equatable & Sendable>(of select: @escaping @Sendable (Value) -> Part)
    -> AsyncStream<Part>
  {
    let told = Locked<Part?>(nil)
    return AsyncStream {
      let last: Part? = told.withLock { $0 }
      let next: Part? = try? await self.first { (value) -> Part? in
        let part: Part = select(value)
        return part == last ? nil : part
      }
      told.withLock { $0 = next }
      return next
    }
  }

  package func set(_ value: Value) { update { $0 = value } }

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

  /// Waits until `select` finds something.
  package func first<Result>(_ select: (Value) -> Result?) async throws -> Result {
    while true {
      let (result, version): (Result?, Int) = look(select)
      if let result { return result }
      try await change(after: version)
    }
  }

  package func wait(until condition: (Value) -> Bool) async throws {
    let _: Bool = try await first { condition($0) ? true : nil }
  }

  /// Waits until `claim` finds something, and makes its change in the same step. With nil it must change nothing.
  package func take<Result: Sendable>(_ claim: (inout Value) -> Result?) async throws -> Result {
    while true {
      let (result, version, woken): (Result?, Int, [Waiter]) = state.withLock { state in
        let result: Result? = claim(&state.value)
        return (result, state.version, result == nil ? [] : state.advance())
      }
      for waiter in woken { waiter.wake() }
      if let result { return result }
      try await change(after: version)
    }
  }

  /// Waits until `attempt` succeeds. When it returns false it must change nothing.
  package func claim(_ attempt: (inout Value) -> Bool) async throws {
    let _: Bool = try await take { attempt(&$0) ? true : nil }
  }

  /// Holds no copy of the value during the wait that follows, which would make each change copy its storage.
  private func look<Result>(_ select: (Value) -> Result?) -> (Result?, version: Int) {
    let (value, version): (Value, Int) = state.withLock { ($0.value, $0.version) }
    return (select(value), version)
  }

  private func change(after version: Int) async throws {
    await state.withLock { $0.version == version ? $0.waiters.add() : nil }?.wait()
    try Task.checkCancellation()
  }
}
