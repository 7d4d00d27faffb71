import Platform
import Synchronization

/// A value that threads change and tasks wait on. Every wait ends when its task is cancelled.
final class Watched<Value: Sendable>: Sendable {
  private typealias Waiter = CheckedContinuation<Void, any Error>

  private struct State {
    var value: Value
    var version: Int = 0
    var waiters: [Int: Waiter] = [:]
  }

  private let state: Locked<State>
  private let tickets: Atomic<Int> = Atomic(0)

  init(_ value: Value) { state = Locked(State(value: value)) }

  var value: Value { state.withLock { $0.value } }

  /// The value now, and then after each change. A slow reader sees only the newest.
  var values: AsyncStream<Value> {
    let seen: Watched<Int> = Watched<Int>(-1)
    return AsyncStream {
      guard (try? await self.change(after: seen.value)) != nil else { return nil }
      let (value, version): (Value, Int) = self.state.withLock { ($0.value, $0.version) }
      seen.set(version)
      return value
    }
  }

  func set(_ value: Value) { update { $0 = value } }

  @discardableResult
  func update<Result: Sendable>(_ change: (inout Value) -> Result) -> Result {
    let (result, waiters): (Result, [Waiter]) = state.withLock { (change(&$0.value), Self.advance(&$0)) }
    // A cancellation handler takes our lock while it holds its task's, so tasks are resumed outside ours.
    for waiter in waiters { waiter.resume() }
    return result
  }

  /// Waits until `select` finds something.
  func first<Result>(_ select: (Value) -> Result?) async throws -> Result {
    while true {
      let (value, version): (Value, Int) = state.withLock { ($0.value, $0.version) }
      if let result = select(value) { return result }
      try await change(after: version)
    }
  }

  func wait(until condition: (Value) -> Bool) async throws {
    let _: Bool = try await first { condition($0) ? true : nil }
  }

  /// Waits until `claim` finds something, and makes its change in the same step. With nil it must change nothing.
  func take<Result: Sendable>(_ claim: (inout Value) -> Result?) async throws -> Result {
    while true {
      let (result, version, waiters): (Result?, Int, [Waiter]) = state.withLock { state in
        let result: Result? = claim(&state.value)
        return (result, state.version, result == nil ? [] : Self.advance(&state))
      }
      for waiter in waiters { waiter.resume() }
      if let result { return result }
      try await change(after: version)
    }
  }

  /// Waits until `attempt` succeeds. When it returns false it must change nothing.
  func claim(_ attempt: (inout Value) -> Bool) async throws {
    let _: Bool = try await take { attempt(&$0) ? true : nil }
  }

  private static func advance(_ state: inout State) -> [Waiter] {
    state.version += 1
    defer { state.waiters = [:] }
    return Array(state.waiters.values)
  }

  private func change(after version: Int) async throws {
    let ticket: Int = tickets.wrappingAdd(1, ordering: .relaxed).newValue
    try await withTaskCancellationHandler {
      try await withCheckedThrowingContinuation { (waiter: Waiter) in
        let isWaiting: Bool = state.withLock { state in
          guard state.version == version, !Task.isCancelled else { return false }
          state.waiters[ticket] = waiter
          return true
        }
        if !isWaiting { waiter.resume() }
      }
    } onCancel: {
      state.withLock { $0.waiters.removeValue(forKey: ticket) }?.resume()
    }
    try Task.checkCancellation()
  }
}
