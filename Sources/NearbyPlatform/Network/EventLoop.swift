import CNearbyLinux
import Dispatch
import Glibc

/// An epoll thread with timers, and one lock that guards all state that its handlers use. Each node runs its
/// sockets and session state machines on one loop. The thread starts with the first watch or timer.
///
/// Handlers run with the lock held. Any other thread may take the lock with `locked` and do whatever a
/// handler may, so a sender writes to its socket directly instead of waking the loop's thread. Nothing may
/// block under the lock, and slow work goes through `whileUnlocked`.
///
/// Invariant behind `@unchecked Sendable`: every stored `var` is accessed only under the lock.
package final class EventLoop: @unchecked Sendable {
  /// The events that a descriptor is watched for or is ready for. An error or a hang-up is reported as both
  /// readable and writable.
  package struct Readiness: OptionSet, Sendable {
    package let rawValue: UInt32
    package init(rawValue: UInt32) { self.rawValue = rawValue }
    package static let readable = Readiness(rawValue: EPOLLIN.rawValue)
    package static let writable = Readiness(rawValue: EPOLLOUT.rawValue)
  }

  /// The identifier of a watch or a timer. Tokens are never reused, so a late event for a removed watch is
  /// ignored.
  package typealias Token = UInt64

  private struct Watch {
    let descriptor: Descriptor
    var interest: Readiness
    let handler: (Readiness) -> Void
  }

  private struct Timer {
    let token: Token
    let deadline: SuspendingClock.Instant
    let handler: () -> Void
  }

  /// A closure that runs without the lock, and returns a second closure that then runs with the lock held.
  private typealias Work = @Sendable () -> @Sendable () -> Void

  /// One queue for each core after the first, on which `whileUnlocked` work runs in parallel. They are serial
  /// queues because those get a thread however busy the program's tasks are.
  private static let helpers: [DispatchQueue] = (1..<max(1, sysconf(Int32(_SC_NPROCESSORS_ONLN)))).map { _ in
    DispatchQueue(label: "nearby")
  }
  /// The token that identifies the events of `waker`.
  private static let wakeToken: Token = 0
  /// The maximum number of events that one `epoll_wait` returns.
  private static let batchSize: Int = 64

  private let lock = Locked<Void>((), isFair: true)
  private let poller: Descriptor
  /// An eventfd that interrupts the thread's `epoll_wait`.
  private let waker: Descriptor
  /// The jobs from `post` that wait to run, or nil once the loop has stopped.
  private let posted = Locked<[@Sendable () -> Void]?>([])
  private var watches: [Token: Watch] = [:]
  /// The pending timers, sorted so that the earliest deadline is last.
  private var timers: [Timer] = []
  /// The work from `whileUnlocked` that starts when the current holder releases the lock.
  private var deferred: [Work] = []
  private var lastToken: Token = wakeToken
  /// The time at which the thread will wake for its next timer, or nil if it sleeps indefinitely.
  private var plannedWake: SuspendingClock.Instant?
  private var lockHolder: pthread_t?
  private var isStarted: Bool = false
  private var isStopped: Bool = false

  package init() throws(SystemError) {
    let action: String = "make an event loop"
    poller = Descriptor(owning: try systemCall(action) { epoll_create1(Int32(EPOLL_CLOEXEC)) })
    waker = Descriptor(owning: try systemCall(action) { eventfd(0, Int32(EFD_CLOEXEC | EFD_NONBLOCK)) })
    try control(EPOLL_CTL_ADD, waker, .readable, Self.wakeToken)
  }

  /// Runs `body` with the lock held, and afterwards any work that `body` passed to `whileUnlocked`. The lock
  /// is not recursive.
  package func locked<Result, Failure>(_ body: () throws(Failure) -> Result) throws(Failure) -> Result {
    var work: [Work] = []
    defer { perform(work) }
    return try holdingLock(collecting: &work, body)
  }

  /// Traps in a debug build unless the calling thread holds the lock.
  package func assertLocked(file: StaticString = #fileID, line: UInt = #line) {
    assert(lockHolder == pthread_self(), "the event loop's lock is not held", file: file, line: line)
  }

  /// Queues `job` to run on the loop's thread with the lock held. The caller may or may not hold the lock, so
  /// a `deinit` can call this method.
  package func post(_ job: @escaping @Sendable () -> Void) {
    let isFirst: Bool = posted.withLock { jobs in
      jobs?.append(job)
      return jobs?.count == 1
    }
    if isFirst { wake() }
  }

  // MARK: Methods that require the lock

  /// Runs `work` after the calling thread has released the lock, and then runs `finish` with the lock held
  /// again. If several pieces of work are due at once, other cores run some of them.
  package func whileUnlocked<Result: Sendable>(
    _ work: @escaping @Sendable () -> Result, then finish: @escaping @Sendable (Result) -> Void
  ) {
    assertLocked()
    deferred.append {
      let result: Result = work()
      return { finish(result) }
    }
  }

  /// Calls `handler` repeatedly for as long as `descriptor` is ready, and keeps the descriptor open until
  /// `unwatch`.
  package func watch(
    _ descriptor: Descriptor, for interest: Readiness, _ handler: @escaping (Readiness) -> Void
  ) throws(SystemError) -> Token {
    assertLocked()
    guard !isStopped else { throw SystemError(ESHUTDOWN, "watch a socket") }
    try start()
    lastToken += 1
    try control(EPOLL_CTL_ADD, descriptor, interest, lastToken)
    watches[lastToken] = Watch(descriptor: descriptor, interest: interest, handler: handler)
    return lastToken
  }

  package func setInterest(_ interest: Readiness, of token: Token) {
    assertLocked()
    guard let watch = watches[token], watch.interest != interest else { return }
    watches[token]?.interest = interest
    try? control(EPOLL_CTL_MOD, watch.descriptor, interest, token)
  }

  package func unwatch(_ token: Token?) {
    assertLocked()
    guard let token, let watch = watches.removeValue(forKey: token) else { return }
    try? control(EPOLL_CTL_DEL, watch.descriptor, [], token)
  }

  /// Calls `handler` once after `delay`. Time during which the machine sleeps does not count.
  @discardableResult
  package func schedule(after delay: Duration, _ handler: @escaping () -> Void) -> Token {
    assertLocked()
    lastToken += 1
    guard !isStopped else { return lastToken }
    let deadline: SuspendingClock.Instant = .now + min(max(delay, .zero), .seconds(Int32.max))
    let index: Int = timers.firstIndex { $0.deadline <= deadline } ?? timers.count
    timers.insert(Timer(token: lastToken, deadline: deadline, handler: handler), at: index)
    // If the thread fails to start, the next call of `watch` retries and throws the error.
    try? start()
    let isSoonest: Bool = plannedWake.map { deadline < $0 } ?? true
    if isSoonest {
      plannedWake = deadline
      wake()
    }
    return lastToken
  }

  package func cancelTimer(_ token: Token?) {
    assertLocked()
    if let token, let index = timers.lastIndex(where: { $0.token == token }) { timers.remove(at: index) }
  }

  /// Removes every watch, timer and posted job, and ends the thread.
  package func stop() {
    assertLocked()
    isStopped = true
    for token in Array(watches.keys) { unwatch(token) }
    timers = []
    _ = posted.withLock { $0.take() }
    wake()
  }

  /// Runs `body` with the lock held, and appends to `work` whatever `body` passed to `whileUnlocked`.
  private func holdingLock<Result, Failure>(
    collecting work: inout [Work], _ body: () throws(Failure) -> Result
  ) throws(Failure) -> Result {
    try lock.withLock { (_) throws(Failure) in
      lockHolder = pthread_self()
      defer {
        lockHolder = nil
        work += deferred
        deferred.removeAll(keepingCapacity: true)
      }
      return try body()
    }
  }

  /// Runs deferred work, and any further work that it defers. The caller must not hold the lock.
  ///
  /// The helper queues take only work that the calling thread has not reached yet, so no work waits for a
  /// helper that is busy or starved.
  private func perform(_ first: [Work]) {
    var due: [Work] = first
    while let work = due.first {
      guard due.count > 1 else {
        due.removeAll()
        holdingLock(collecting: &due, work())
        continue
      }
      let shared = Locked<ArraySlice<Work>>(due.dropFirst())
      for helper in Self.helpers.prefix(due.count - 1) {
        helper.async { while let next = shared.withLock({ $0.popFirst() }) { self.perform([next]) } }
      }
      due.removeAll()
      holdingLock(collecting: &due, work())
      while let next = shared.withLock({ $0.popFirst() }) { holdingLock(collecting: &due, next()) }
    }
  }

  private func start() throws(SystemError) {
    guard !isStarted else { return }
    try startThread { self.run() }
    isStarted = true
  }

  private func wake() { _ = waker.withNumber { eventfd_write($0, 1) } }

  private func control(_ operation: Int32, _ descriptor: Descriptor, _ interest: Readiness, _ token: Token)
    throws(SystemError)
  {
    var event = epoll_event(events: interest.rawValue, data: epoll_data_t(u64: token))
    try systemCall("watch a socket") {
      poller.withNumber { poller in descriptor.withNumber { epoll_ctl(poller, operation, $0, &event) } }
    }
  }

  private func run() {
    var events = [epoll_event](repeating: epoll_event(), count: Self.batchSize)
    while let timeout = locked(runTimers) {
      let count: Int32 = poller.withNumber { epoll_wait($0, &events, Int32(Self.batchSize), timeout) }
      if count > 0 { locked { events.prefix(Int(count)).forEach(dispatch) } }
    }
  }

  private func dispatch(_ event: epoll_event) {
    guard event.data.u64 != Self.wakeToken else {
      var count: eventfd_t = 0
      _ = waker.withNumber { eventfd_read($0, &count) }
      let jobs: [@Sendable () -> Void]? = posted.withLock { jobs in
        defer { jobs?.removeAll() }
        return jobs
      }
      for job in jobs ?? [] { job() }
      return
    }
    let isBroken: Bool = event.events & (EPOLLERR.rawValue | EPOLLHUP.rawValue) != 0
    guard let watch = watches[event.data.u64] else { return }
    watch.handler(isBroken ? [.readable, .writable] : Readiness(rawValue: event.events))
  }

  /// Runs the timers that are due. Returns the number of milliseconds to sleep, -1 to sleep indefinitely, or
  /// nil once the loop has stopped.
  private func runTimers() -> Int32? {
    let now: SuspendingClock.Instant = .now
    // The thread is awake, so a timer that a handler schedules need not wake it.
    plannedWake = now
    while let next = timers.last, next.deadline <= now { timers.removeLast().handler() }
    plannedWake = timers.last?.deadline
    guard !isStopped else { return nil }
    guard let plannedWake else { return -1 }
    // The delay is rounded up, so that the thread does not wake just before the deadline.
    return Int32(clamping: Int((plannedWake - now) / .milliseconds(1)) + 1)
  }
}
