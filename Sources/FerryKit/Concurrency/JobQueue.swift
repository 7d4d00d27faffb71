/// Work that outlives the call that asked for it, but not the scope that runs the queue.
final class JobQueue: Sendable {
  typealias Job = @Sendable () async -> Void

  private struct State {
    var waiting: ArraySlice<Job> = []
    var running: Int = 0
  }

  private let width: Int
  private let depth: Int
  private let state: Watched<State> = Watched(State())

  /// At most `width` jobs run at once, and at most `depth` wait.
  init(width: Int = .max, depth: Int = .max) {
    self.width = width
    self.depth = depth
  }

  var waitingCount: Int { state.value.waiting.count }

  /// False when the queue is full.
  @discardableResult
  func add(_ job: @escaping Job) -> Bool {
    state.update { state in
      guard state.waiting.count < depth else { return false }
      state.waiting.append(job)
      return true
    }
  }

  /// Runs jobs until cancelled, which cancels those that are running.
  @Sendable func run() async {
    await withDiscardingTaskGroup { group in
      while !Task.isCancelled, let job = try? await takeJob() {
        group.addTask {
          await job()
          self.state.update { $0.running -= 1 }
        }
      }
    }
  }

  func waitUntilIdle() async throws { try await state.wait { $0.waiting.isEmpty && $0.running == 0 } }

  private func takeJob() async throws -> Job { try await state.take(nextJob) }

  private func nextJob(_ state: inout State) -> Job? {
    guard state.running < width, let job = state.waiting.popFirst() else { return nil }
    // A slice keeps what was popped from it alive.
    if state.waiting.isEmpty { state.waiting = [] }
    state.running += 1
    return job
  }
}
