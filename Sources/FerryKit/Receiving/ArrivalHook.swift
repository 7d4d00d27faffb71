import FerryHome
import NearbyPlatform

/// Runs the user's `--on-receive` command for the jobs in a `HookQueue`, a few at a time.
///
/// What the sender chose reaches the command only in its environment, never as part of a shell line.
final class ArrivalHook: Sendable {
  let jobs: HookQueue
  /// Without one no job is made, and those that are stored wait.
  let command: Locked<String?>
  private let warn: @Sendable (String) -> Void
  private let workers = TaskQueue(width: KitLimits.concurrentHooks, depth: 1)

  init(in home: Home, warn: @escaping @Sendable (String) -> Void) {
    command = Locked(home.settings.onReceive)
    self.warn = warn
    jobs = HookQueue(in: home, warn: warn)
  }

  var isOn: Bool { command.withLock { $0 != nil } }

  /// Call it when a job may have been added.
  func wake() { if isOn { workers.add(work) } }

  /// Takes up what earlier commands left.
  func resume() async {
    guard isOn else { return }
    do { try await onBlockingThreads { try self.jobs.adoptOrphans() } } catch {
      warn("--on-receive cannot take up earlier arrivals: \(error)")
    }
    wake()
  }

  /// Works until cancelled. Commands that have started are left to finish.
  @Sendable func run() async {
    try? await untilCancelled()
    await workers.stop()
  }

  func finish() async throws { try await workers.waitUntilIdle() }

  @Sendable private func work() async {
    do {
      while !Task.isCancelled, let line = command.withLock({ $0 }), try await runNext(line) {}
    } catch {
      if !Task.isCancelled { warn("--on-receive failed: \(error)") }
    }
  }

  /// Returns false if no job waits. A job is taken and started in one step, so that a stop cannot come between.
  private func runNext(_ command: String) async throws -> Bool {
    let started: (job: HookJob, list: LocalPath?, child: ChildProcess)? = try await onBlockingThreads {
      [self] in
      guard let job = try jobs.take() else { return nil }
      var list: LocalPath?
      do { list = try jobs.writeList(of: job) } catch { warn("--on-receive gets no FERRY_FILES: \(error)") }
      do {
        return (
          job, list, try ChildProcess(["/bin/sh", "-c", command], variables: job.variables(list: list))
        )
      } catch {
        try jobs.finish(job, list: list)
        throw FerryError(.failed, "for \"\(job.path)\": \(error)")
      }
    }
    guard let (job, list, child) = started else { return false }
    wake()
    let subject: String = "the --on-receive command for \"\(job.path)\""
    switch try await abandoningOnCancel({ try child.wait() }) {
    case .exited(0): break
    case .exited(let status): warn("\(subject) failed with status \(status)")
    case .signalled(let signal): warn("\(subject) was ended by signal \(signal)")
    }
    try await onBlockingThreads { try self.jobs.finish(job, list: list) }
    return true
  }
}
