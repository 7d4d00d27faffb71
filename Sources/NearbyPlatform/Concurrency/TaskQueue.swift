/// Work that outlives the call that asked for it, but not its owner, who ends it with `finish` or `stop`.
/// Any thread may add to it.
package final class TaskQueue: Sendable {
  package typealias Job = @Sendable () async -> Void

  private struct State {
    var waiting: ArraySlice<Job> = []
    var running: [Int: Task<Void, Never>] = [:]
    var started: Int = 0
    var isStopped: Bool = false
  }

  private let width: Int
  private let depth: Int
  private let state = Watched<State>(State())

  /// At most `width` jobs run at once, and at most `depth` wait.
  package init(width: Int = .max, depth: Int = .max) {
    self.width = width
    self.depth = depth
  }

  /// False when the queue is full or stopped.
  @discardableResult
  package func add(_ job: @escaping Job) -> Bool {
    state.update { state in
      guard !state.isStopped, state.waiting.count < depth else { return false }
      state.waiting.append(job)
      startJobs(&state)
      return true
    }
  }

  package func waitUntilIdle() async throws { try await state.wait(until: \.running.isEmpty) }

  /// Waits for every job, even if the caller is cancelled.
  package func finish() async { try? await Task { try await waitUntilIdle() }.value }

  /// Cancels the running jobs and waits for them. Returns how many never started.
  @discardableResult
  package func stop() async -> Int {
    let (running, dropped): ([Task<Void, Never>], Int) = state.update { state in
      state.isStopped = true
      return (Array(state.running.values), exchange(&state.waiting, with: []).count)
    }
    for task in running { task.cancel() }
    for task in running { await task.value }
    return dropped
  }

  /// Runs `body`, and stops the queue however that ends.
  package func stopping<Result, Failure>(after body: () async throws(Failure) -> Result) async throws(Failure)
    -> Result
  {
    do {
      let result: Result = try await body()
      await stop()
      return result
    } catch {
      await stop()
      throw error
    }
  }

  private func startJobs(_ state: inout State) {
    while state.running.count < width, let job = state.waiting.popFirst() {
      state.started += 1
      state.running[state.started] = Task { [number = state.started] in
        await job()
        self.state.update { state in
          state.running[number] = nil
          startJobs(&state)
        }
      }
    }
    // A slice keeps what was popped from it alive.
    if state.waiting.isEmpty { state.waiting = [] }
  }
}

extension Task where Failure == any Error {
  /// The task's value. Cancelling the caller cancels the task.
  package var cancellableValue: Success {
    get async throws {
      try await withTaskCancellationHandler {
        try await value
      } onCancel: {
        cancel()
      }
    }
  }
}
