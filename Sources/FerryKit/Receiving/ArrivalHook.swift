import FerryHome
import NearbyPlatform

/// Runs the user's `--on-receive` command for each job in a `HookQueue`, a few jobs at a time. `InboxService`
/// owns it and wakes it after each arrival.
///
/// Values that the sender controls reach the command only as environment variables, never as part of the
/// shell line.
final class ArrivalHook: Sendable {
  let jobs: HookQueue
  /// The `--on-receive` shell line. While it is nil, no job is added and the stored jobs wait.
  let command: Locked<String?>
  private let warn: @Sendable (String) -> Void
  private let workers = TaskQueue(width: KitLimits.concurrentHooks, depth: 1)

  init(in home: Home, warn: @escaping @Sendable (String) -> Void) {
    command = Locked(home.settings.onReceive)
    self.warn = warn
    jobs = HookQueue(in: home, warn: warn)
  }

  var isOn: Bool { command.withLock { $0 != nil } }

  /// Starts a worker for the waiting jobs. Callers use it whenever a job may have been added.
  func wake() { if isOn { workers.add(work) } }

  /// Takes over the jobs that earlier Ferry commands left waiting, and starts to run them.
  func resume() async {
    guard isOn else { return }
    do {
      try await onBlockingThreads { try self.jobs.adoptOrphans() }
    } catch {
      warn("--on-receive cannot take up earlier arrivals: \(error)")
    }
    wake()
  }

  /// Waits until the task is cancelled, and then stops the workers. Child processes that have started keep
  /// running.
  @Sendable func run() async {
    try? await untilCancelled()
    await workers.stop()
  }

  /// Waits until all waiting jobs have been run.
  func finish() async throws { try await workers.waitUntilIdle() }

  @Sendable private func work() async {
    do {
      while !Task.isCancelled, let line = command.withLock({ $0 }), try await runNext(line) {}
    } catch {
      if !Task.isCancelled { warn("--on-receive failed: \(error)") }
    }
  }

  /// Runs the next job and waits for its process to exit. Returns false if no job is waiting. The job is
  /// taken and started in one blocking call, so that cancellation cannot lose it between the two steps.
  private func runNext(_ command: String) async throws -> Bool {
    let started: (job: HookJob, list: LocalPath?, child: ChildProcess)? = try await onBlockingThreads {
      [self] in
      guard let job = try jobs.take() else { return nil }
      var list: LocalPath?
      do {
        list = try jobs.writeList(of: job)
      } catch {
        warn("--on-receive gets no FERRY_FILES: \(error)")
      }
      do {
        let child = try ChildProcess(["/bin/sh", "-c", command], variables: job.variables(list: list))
        return (job, list, child)
      } catch {
        try jobs.finish(job, list: list)
        throw FerryError(.failed, "for \"\(job.path)\": \(error)")
      }
    }
    guard let (job, list, child) = started else { return false }
    wake()
    let subject: String = "the --on-receive command for \"\(job.path)\""
    switch try await detachingOnCancel({ try child.wait() }) {
    case .exited(0): break
    case .exited(let status): warn("\(subject) failed with status \(status)")
    case .signalled(let signal): warn("\(subject) was ended by signal \(signal)")
    }
    try await onBlockingThreads { try self.jobs.finish(job, list: list) }
    return true
  }
}
