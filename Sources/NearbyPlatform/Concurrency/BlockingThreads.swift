import Dispatch

/// Runs `body`, and the child tasks it makes, on threads that may block on files or compression.
package func onBlockingThreads<Result: Sendable>(
  _ body: @Sendable () async throws -> Result
) async rethrows -> Result {
  try await withTaskExecutorPreference(BlockingThreads.shared, operation: body)
}

/// A few threads, started on demand and ended when idle, that keep blocking calls off the cooperative pool.
final class BlockingThreads: TaskExecutor {
  static let shared = BlockingThreads()
  private static let threadLimit: Int = 24
  private static let idleSeconds: Int = 3

  private struct State {
    var jobs: [UnownedJob] = []
    var threads: Int = 0
    /// The newest sleeper is woken first: its cache is warm, and the others get to expire.
    var sleepers: [DispatchSemaphore] = []
  }

  private let state = Locked<State>(State())

  func enqueue(_ job: consuming ExecutorJob) {
    let job = UnownedJob(job)
    let (sleeper, grows): (DispatchSemaphore?, Bool) = state.withLock { state in
      state.jobs.append(job)
      if let sleeper = state.sleepers.popLast() { return (sleeper, false) }
      guard state.threads < Self.threadLimit else { return (nil, false) }
      state.threads += 1
      return (nil, true)
    }
    sleeper?.signal()
    guard grows else { return }
    do {
      try startThread { self.work() }
    } catch {
      // At the process's thread limit, borrowing a thread beats stranding the job.
      DispatchQueue.global().async { self.work() }
    }
  }

  private func work() {
    let alarm = DispatchSemaphore(value: 0)
    while true {
      let job: UnownedJob? = state.withLock { state in
        if !state.jobs.isEmpty { return state.jobs.removeFirst() }
        state.sleepers.append(alarm)
        return nil
      }
      if let job {
        job.runSynchronously(on: asUnownedTaskExecutor())
      } else if alarm.wait(timeout: .now() + .seconds(Self.idleSeconds)) == .timedOut {
        if retire(alarm) { return }
        // `enqueue` chose this thread just as it timed out; take the signal it is sending.
        alarm.wait()
      }
    }
  }

  private func retire(_ alarm: DispatchSemaphore) -> Bool {
    state.withLock { state in
      guard let index = state.sleepers.firstIndex(where: { $0 === alarm }) else { return false }
      state.sleepers.remove(at: index)
      state.threads -= 1
      return true
    }
  }
}
