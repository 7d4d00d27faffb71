/// A queue of `async` jobs that keep running after the call that added them has returned.
///
/// The service and the gateways use it in place of loose tasks, so that no job outlives the queue's owner.
/// The owner must end the queue with `finish` or `stop`. Any thread may add a job.
package final class TaskQueue: Sendable {
  package typealias Job = @Sendable () async -> Void

  private struct State {
    var waiting: ArraySlice<Job> = []
    var running: [Int: Task<Void, Never>] = [:]
    /// The number of jobs started so far, which supplies the keys of `running`.
    var started: Int = 0
    var isStopped: Bool = false
  }

  private let width: Int
  private let depth: Int
  private let state = Watched<State>(State())

  /// Creates a queue in which at most `width` jobs run at once, and at most `depth` jobs wait to start.
  package init(width: Int = .max, depth: Int = .max) {
    self.width = width
    self.depth = depth
  }

  /// Adds `job` to the queue. Returns false, and never runs the job, if the queue is full or stopped.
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

  /// Waits until every job has finished, even if the calling task is cancelled.
  package func finish() async { try? await Task { try await waitUntilIdle() }.value }

  /// Cancels the running jobs, waits for them and refuses further jobs. Returns the number of queued jobs
  /// that never started.
  @discardableResult
  package func stop() async -> Int {
    let (running, unstartedCount): ([Task<Void, Never>], Int) = state.update { state in
      state.isStopped = true
      return (Array(state.running.values), exchange(&state.waiting, with: []).count)
    }
    for task in running { task.cancel() }
    for task in running { await task.value }
    return unstartedCount
  }

  /// Runs `body` and then stops the queue, whether `body` returns or throws.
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
    // An `ArraySlice` retains the elements that were popped from it, so the empty slice is replaced.
    if state.waiting.isEmpty { state.waiting = [] }
  }
}
