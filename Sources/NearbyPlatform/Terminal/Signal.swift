import Glibc
import Synchronization

/// The descriptor to which the signal handler writes each signal's number. An ordinary thread reads the other
/// end, because very little may be done inside a signal handler.
private let signalPipe = Atomic<Int32>(-1)

/// The POSIX signals that the `ferry` command handles.
package enum Signal: CaseIterable, Sendable {
  case interrupt, terminate, hangUp, closedPipe, resize, suspend, resume

  /// Calls `handler` for each signal that arrives, in order, on a dedicated thread. A process must call this
  /// method only once.
  ///
  /// `closedPipe` is never passed to `handler`. The write that raised that signal fails with EPIPE instead.
  package static func watch(_ handler: @escaping @Sendable (Signal) -> Void) throws(SystemError) {
    var ends: [Int32] = [-1, -1]
    let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
    try systemCall("watch for signals") { socketpair(AF_UNIX, type, 0, &ends) }
    signalPipe.store(ends[1], ordering: .releasing)
    try startThread { [source = ends[0]] in
      var number: UInt8 = 0
      while (try? systemCall("read a signal") { read(source, &number, 1) }) == 1 {
        if let signal = allCases.first(where: { $0.number == number }) { handler(signal) }
      }
    }
    // `nohup` starts a program with SIGHUP ignored, and the signal must stay ignored.
    for signal in allCases where signal != .hangUp || !signal.isIgnored { signal.intercept() }
  }

  /// Raises the signal with its default action, which may end the process. For `suspend`, the call returns
  /// when the process is continued.
  package func performDefaultAction() {
    signal(number, SIG_DFL)
    var set = sigset_t()
    sigaddset(&set, number)
    pthread_sigmask(SIG_UNBLOCK, &set, nil)
    raise(number)
    intercept()
  }

  private var number: Int32 {
    switch self {
    case .interrupt: SIGINT
    case .terminate: SIGTERM
    case .hangUp: SIGHUP
    case .closedPipe: SIGPIPE
    case .resize: SIGWINCH
    case .suspend: SIGTSTP
    case .resume: SIGCONT
    }
  }

  private var isIgnored: Bool {
    var action = sigaction()
    sigaction(number, nil, &action)
    return unsafeBitCast(action.__sigaction_handler.sa_handler, to: Int.self)
      == unsafeBitCast(SIG_IGN, to: Int.self)
  }

  /// Installs a handler that forwards the signal to `signalPipe`. SIGPIPE gets a handler that does nothing,
  /// because an ignored or blocked signal would stay so in child programs, whereas a handled signal is reset.
  private func intercept() {
    var action = sigaction()
    action.sa_flags = SA_RESTART
    action.__sigaction_handler.sa_handler = { number in
      guard number != SIGPIPE else { return }
      let saved: Int32 = errno
      var byte = UInt8(truncatingIfNeeded: number)
      send(signalPipe.load(ordering: .acquiring), &byte, 1, Int32(MSG_DONTWAIT))
      errno = saved
    }
    sigaction(number, &action, nil)
  }
}
