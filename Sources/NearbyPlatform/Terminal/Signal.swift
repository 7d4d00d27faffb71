import Glibc
import Synchronization

/// The handler's end of the pipe that carries signals to an ordinary thread.
private let signalPipe = Atomic<Int32>(-1)

/// The signals a command-line tool answers.
package enum Signal: CaseIterable, Sendable {
  case interrupt, terminate, hangUp, closedPipe, resize, suspend, resume

  /// Calls `handler` for each signal, in order, on a thread of its own. Call it once.
  ///
  /// `closedPipe` is never reported: the write that met it fails instead.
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
    // `nohup` asks for hang-ups to stay ignored.
    for signal in allCases where signal != .hangUp || !signal.isIgnored { signal.intercept() }
  }

  /// Does what the signal would do without a handler. After `suspend` it returns when the process continues.
  package func performDefaultAction() {
    signal(number, SIG_DFL)
    var set: sigset_t = sigset_t()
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
    var action: sigaction = sigaction()
    sigaction(number, nil, &action)
    return unsafeBitCast(action.__sigaction_handler.sa_handler, to: Int.self)
      == unsafeBitCast(SIG_IGN, to: Int.self)
  }

  /// Unlike an ignored or blocked signal, a handled one returns to its default in the programs we start.
  private func intercept() {
    var action: sigaction = sigaction()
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
