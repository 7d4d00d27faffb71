import CNearbyAvahi
import CNearbyLinux
import Dispatch
import Glibc

/// The one thread that calls Avahi, which is not thread-safe. It sleeps until a packet, timer or job.
///
/// Invariant behind `@unchecked Sendable`: other threads touch only `jobs`, `doorbell` and `ended`.
final class AvahiLoop: @unchecked Sendable {
  /// Calls a closure on the loop's thread, later. It stops when it is released.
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

    /// Replaces any earlier deadline.
    func fire(after delay: Duration) {
      var deadline: timeval = timeval()
      avahi_elapse_time(&deadline, UInt32(delay / .milliseconds(1)), 0)
      if let timeout { api.timeout_update(timeout, &deadline) }
    }
  }

  /// Empties a non-blocking descriptor whenever it is readable, then calls a closure.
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

  let api: UnsafePointer<AvahiPoll>
  private let poll: OpaquePointer
  /// Nil once the loop has been told to stop.
  private let jobs = Locked<[@Sendable () -> Void]?>([])
  /// Avahi's own wake-up can be lost between two iterations; an eventfd cannot.
  private let doorbell: Descriptor
  private let ended = DispatchGroup()
  private let lastJobs = Locked<[@Sendable () -> Void]>([])

  init() throws(SystemError) {
    doorbell = Descriptor(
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

  /// Queues `job`. Returns false when the loop has stopped.
  @discardableResult
  func submit(_ job: @escaping @Sendable () -> Void) -> Bool {
    defer { ring() }
    return jobs.withLock { $0?.append(job) != nil }
  }

  /// Runs `job` on the loop and waits for it.
  func perform(_ job: @escaping @Sendable () throws -> Void) throws {
    let failure = Locked<(any Error)?>(nil)
    let done = DispatchSemaphore(value: 0)
    let isQueued: Bool = submit {
      do { try job() } catch { failure.withLock { $0 = error } }
      done.signal()
    }
    guard isQueued else { throw DiscoveryError(description: "discovery has been shut down") }
    done.wait()
    if let error = failure.withLock({ $0 }) { throw error }
  }

  /// Runs what is queued, then `lastJob`, and ends the thread. Later calls do nothing.
  func stop(after lastJob: @escaping @Sendable () -> Void) {
    jobs.withLock { jobs in
      if let queued = jobs { lastJobs.withLock { $0 = queued + [lastJob] } }
      jobs = nil
    }
    ring()
  }

  func waitUntilStopped() { ended.wait() }

  private func ring() { _ = doorbell.withNumber { eventfd_write($0, 1) } }

  private func run() {
    withExtendedLifetime(Watch(doorbell, on: self) {}) {
      while let batch = jobs.withLock({ jobs in jobs == nil ? nil : exchange(&jobs, with: []) }) {
        for job in batch { job() }
        // Avahi gives up for good when poll fails. Jobs must still run, or their callers would hang.
        if avahi_simple_poll_iterate(poll, -1) != 0 { sleep(1) }
      }
    }
    for job in lastJobs.withLock({ exchange(&$0, with: []) }) { job() }
    ended.leave()
  }
}

/// Avahi's callbacks carry an unretained object, so each object frees its Avahi handles before it goes.
func avahiContext(of object: AnyObject) -> UnsafeMutableRawPointer {
  Unmanaged.passUnretained(object).toOpaque()
}

func avahiObject<Object: AnyObject>(from context: UnsafeMutableRawPointer?) -> Object? {
  context.map { Unmanaged<Object>.fromOpaque($0).takeUnretainedValue() }
}
