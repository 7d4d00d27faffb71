import Platform

/// Asynchronous work that a server's threads start, and that its owner waits for before it ends.
final class Errands: Sendable {
  private struct State {
    var running: [Int: Task<Void, Never>] = [:]
    var count: Int = 0
  }

  private let state: Locked<State> = Locked(State())

  func start(_ work: @escaping @Sendable () async -> Void) {
    state.withLock { state in
      state.count += 1
      state.running[state.count] = Task { [number = state.count] in
        await work()
        self.state.withLock { $0.running[number] = nil }
      }
    }
  }

  func cancel() {
    for task in state.withLock({ Array($0.running.values) }) { task.cancel() }
  }

  /// Waits for all of them, even if the caller is cancelled.
  func finish() async {
    while let task = state.withLock({ $0.running.values.first }) { await task.value }
  }
}

extension Task where Failure == any Error {
  /// The task's value. Cancelling the caller cancels the task.
  var cancellableValue: Success {
    get async throws {
      try await withTaskCancellationHandler {
        try await value
      } onCancel: {
        cancel()
      }
    }
  }
}
