import Dispatch

/// Runs `body`, and the child tasks that it starts, on threads that may block on files or compression.
package func onBlockingThreads<Result: Sendable>(
  _ body: @Sendable () async throws -> Result
) async rethrows -> Result {
  try await withTaskExecutorPreference(BlockingThreads.shared, operation: body)
}

/// A task executor whose threads may block, which keeps blocking calls off Swift's cooperative pool.
///
/// Callers reach it through `onBlockingThreads`. Threads start on demand, up to `threadLimit`, and each ends
/// after `idleSeconds` without a job.
final class BlockingThreads: TaskExecutor {
  static let shared = BlockingThreads()
  private static let threadLimit: Int = 24
  private static let idleSeconds: Int = 3

  private struct State {
    var jobs: [UnownedJob] = []
    var threadCount: Int = 0
    /// The semaphores on which idle threads wait. The thread that became idle last is woken first, because
    /// its cache is warm and the older threads can then time out.
    var idleThreads: [DispatchSemaphore] = []
  }

  private let state = Locked<State>(State())

  func enqueue(_ job: consuming ExecutorJob) {
    let job = UnownedJob(job)
    let (idleThread, needsThread): (DispatchSemaphore?, Bool) = state.withLock { state in
      state.jobs.append(job)
      if let idleThread = state.idleThreads.popLast() { return (idleThread, false) }
      guard state.threadCount < Self.threadLimit else { return (nil, false) }
      state.threadCount += 1
      return (nil, true)
    }
    idleThread?.signal()
    guard needsThread else { return }
    do {
      try startThread { self.work() }
    } catch {
      // The process cannot start another thread. A Dispatch thread does the work, or the job might never run.
      DispatchQueue.global().async { self.work() }
    }
  }

  private func work() {
    let wakeSignal = DispatchSemaphore(value: 0)
    while true {
      let job: UnownedJob? = state.withLock { state in
        if !state.jobs.isEmpty { return state.jobs.removeFirst() }
        state.idleThreads.append(wakeSignal)
        return nil
      }
      if let job {
        job.runSynchronously(on: asUnownedTaskExecutor())
      } else if wakeSignal.wait(timeout: .now() + .seconds(Self.idleSeconds)) == .timedOut {
        if removeIdleThread(wakeSignal) { return }
        // `enqueue` chose this thread just as its wait timed out, so the pending signal must be consumed.
        wakeSignal.wait()
      }
    }
  }

  /// Removes an idle thread from the pool. Returns false if `enqueue` has already chosen the thread for a
  /// job.
  private func removeIdleThread(_ wakeSignal: DispatchSemaphore) -> Bool {
    state.withLock { state in
      guard let index = state.idleThreads.firstIndex(where: { $0 === wakeSignal }) else { return false }
      state.idleThreads.remove(at: index)
      state.threadCount -= 1
      return true
    }
  }
}
