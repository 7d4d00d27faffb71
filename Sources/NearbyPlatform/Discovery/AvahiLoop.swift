import CNearbyAvahi
import CNearbyLinux
import Dispatch
import Glibc

/// The single thread that calls Avahi, which is not thread-safe. `ServiceDiscovery` owns it and submits jobs
/// to it. The thread sleeps until a packet arrives, a timer expires or a job is submitted.
///
/// Invariant behind `@unchecked Sendable`: other threads access only `jobs`, `lastJobs`, `wakeEvent` and
/// `ended`, which are thread-safe.
final class AvahiLoop: @unchecked Sendable {
  /// A timer that calls a closure on the loop's thread once after each `fire(after:)`. Releasing the timer
  /// stops it.
  final class Timer {
    private let api: AvahiPoll
    private let action: () -> Void
    private var timeout: OpaquePointer?

    init(on loop: AvahiLoop, _ action: @escaping () -> Void) {
      api = loop.api.pointee
      self.action = action
      timeout = api.timeout_new(
        loop.api, nil, { _, context in (avahiObject(from: context) as Timer?)?.action() },
        avahiContext(of: self))
    }

    deinit { if let timeout { api.timeout_free(timeout) } }

    /// Schedules the closure to run after `delay`, replacing any earlier deadline.
    func fire(after delay: Duration) {
      var deadline = timeval()
      avahi_elapse_time(&deadline, UInt32(delay / .milliseconds(1)), 0)
      if let timeout { api.timeout_update(timeout, &deadline) }
    }
  }

  /// A watch on a non-blocking descriptor. Whenever the descriptor is readable, the watch discards the
  /// pending bytes and calls a closure on the loop's thread.
  final class Watch {
    private let api: AvahiPoll
    private let descriptor: Descriptor
    private let action: () -> Void
    private var watch: OpaquePointer?

    init(_ descriptor: Descriptor, on loop: AvahiLoop, _ action: @escaping () -> Void) {
      api = loop.api.pointee
      self.descriptor = descriptor
      self.action = action
      watch = api.watch_new(
        loop.api, descriptor.withNumber { $0 }, AVAHI_WATCH_IN,
        { _, number, _, context in
          var discarded: UInt64 = 0
          while read(number, &discarded, 8) > 0 {}
          (avahiObject(from: context) as Watch?)?.action()
        }, avahiContext(of: self))
    }

    deinit { if let watch { api.watch_free(watch) } }
  }

  /// The table of functions through which Avahi registers its descriptors and timers with this loop.
  let api: UnsafePointer<AvahiPoll>
  private let poll: OpaquePointer
  /// The jobs that wait to run, or nil once `stop` has been called.
  private let jobs = Locked<[@Sendable () -> Void]?>([])
  /// An eventfd that wakes the thread. Avahi's own wake-up call is not used, because it can be lost between
  /// two iterations of the loop.
  private let wakeEvent: Descriptor
  private let ended = DispatchGroup()
  /// The jobs that the thread runs just before it ends. `stop` sets them.
  private let lastJobs = Locked<[@Sendable () -> Void]>([])

  init() throws(SystemError) {
    wakeEvent = Descriptor(
      owning: try systemCall("start discovery") { eventfd(0, Int32(EFD_CLOEXEC | EFD_NONBLOCK)) })
    guard let poll = avahi_simple_poll_new() else { throw SystemError(errno, "start discovery") }
    self.poll = poll
    api = avahi_simple_poll_get(poll)
    ended.enter()
    do {
      try startThread { self.run() }
    } catch {
      ended.leave()
      throw error
    }
  }

  deinit { avahi_simple_poll_free(poll) }

  /// Queues `job` to run on the loop's thread. Returns false, and never runs the job, if the loop has
  /// stopped.
  @discardableResult
  func submit(_ job: @escaping @Sendable () -> Void) -> Bool {
    defer { wake() }
    return jobs.withLock { $0?.append(job) != nil }
  }

  /// Runs `job` on the loop's thread, blocks until it ends, and throws any error that it threw.
  func perform(_ job: @escaping @Sendable () throws -> Void) throws {
    let failure = Locked<(any Error)?>(nil)
    let done = DispatchSemaphore(value: 0)
    let isQueued: Bool = submit {
      do {
        try job()
      } catch {
        failure.withLock { $0 = error }
      }
      done.signal()
    }
    guard isQueued else { throw DiscoveryError(description: "discovery has stopped") }
    done.wait()
    if let error = failure.withLock({ $0 }) { throw error }
  }

  /// Makes the thread run the queued jobs, then `lastJob`, and then end. Only the first call has any effect.
  func stop(after lastJob: @escaping @Sendable () -> Void) {
    jobs.withLock { jobs in
      if let queued = jobs { lastJobs.withLock { $0 = queued + [lastJob] } }
      jobs = nil
    }
    wake()
  }

  func waitUntilStopped() { ended.wait() }

  private func wake() { _ = wakeEvent.withNumber { eventfd_write($0, 1) } }

  /// Removes and returns the queued jobs. Returns nil once `stop` has been called.
  private func takeJobs() -> [@Sendable () -> Void]? {
    jobs.withLock { jobs in jobs == nil ? nil : exchange(&jobs, with: []) }
  }

  private func run() {
    withExtendedLifetime(Watch(wakeEvent, on: self) {}) {
      while let batch = takeJobs() {
        for job in batch { job() }
        // After one failed poll, every later iteration fails at once. Jobs must still run, or their callers
        // would hang, so the loop continues with a sleep that keeps it from spinning.
        if avahi_simple_poll_iterate(poll, -1) != 0 { sleep(1) }
      }
    }
    for job in lastJobs.withLock({ exchange(&$0, with: []) }) { job() }
    ended.leave()
  }
}
