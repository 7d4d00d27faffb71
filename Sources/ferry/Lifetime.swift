import Dispatch
import FerryHome
import FerryKit
import NearbyPlatform

/// The owner of the process's shutdown. `main` runs the command through it.
///
/// A signal or a failed write to standard output cancels the command's task. The process then exits when the
/// task returns, or after `DisplayLimits.stopSeconds` at the latest. Any thread may call `stop`.
final class Lifetime: Sendable {
  /// The reason for stopping a command early: SIGINT, SIGTERM or SIGHUP, or a failed write to standard
  /// output.
  enum Cause: Equatable {
    case interrupt, terminate
    case writeFailure(SystemError)
  }

  private struct State {
    var cause: Cause?
    var work: Task<ExitStatus, Never>?
  }

  private let screen: Screen
  private let isService: Bool
  private let state = Locked<State>(State())

  init(screen: Screen, isService: Bool) {
    self.screen = screen
    self.isService = isService
  }

  /// Starts handling the signals that stop, suspend and resume the process, and that report a resized
  /// terminal.
  func watchSignals() throws(SystemError) {
    try Signal.watch { [self] signal in
      switch signal {
      case .interrupt: stop(.interrupt)
      case .terminate, .hangUp: stop(.terminate)
      // Drawing can block, so it runs on another thread. The signal thread must stay free to receive Ctrl-C.
      case .resize, .resume: DispatchQueue.global().async { self.screen.redraw() }
      case .suspend: DispatchQueue.global().async { self.screen.suspend() }
      case .closedPipe: break
      }
    }
  }

  /// Runs `body` in a task that `stop` can cancel, and then exits the process.
  func run(_ body: @escaping @Sendable () async -> ExitStatus) async -> Never {
    let work: Task<ExitStatus, Never> = state.withLock { state in
      let work = Task<ExitStatus, Never>(operation: body)
      state.work = work
      if state.cause != nil { work.cancel() }
      return work
    }
    let status: ExitStatus = await work.value
    screen.close(waiting: true)
    exit(status)
  }

  /// Cancels the command. After a second Ctrl-C, or if the command is slow to stop, the process exits at
  /// once. That is safe, because Ferry loses no data when it is killed.
  func stop(_ cause: Cause) {
    let (earlier, work) = state.withLock { (state) -> (Cause?, Task<ExitStatus, Never>?) in
      defer { state.cause = state.cause ?? cause }
      return (state.cause, state.work)
    }
    guard earlier == nil else {
      if cause == .interrupt { exit(.interrupted) }
      return
    }
    DispatchQueue.global().asyncAfter(deadline: .now() + .seconds(DisplayLimits.stopSeconds)) {
      self.exit(.interrupted)
    }
    // The task is cancelled on another thread, because the caller may hold a lock that a cancellation handler
    // needs.
    DispatchQueue.global().async {
      if cause == .interrupt { self.screen.eraseEcho() }
      work?.cancel()
    }
  }

  /// Exits the process with `status`, unless the cause of an early stop calls for another status.
  private func exit(_ status: ExitStatus) -> Never {
    screen.close(waiting: false)
    var status: ExitStatus = status
    switch state.withLock({ $0.cause }) {
    case nil: break
    case .writeFailure(let error):
      if error.isClosedPipe { ThisProcess.exitOnClosedPipe() }
      try? StandardStream.error.write("ferry: \(error).\n")
      status = .failed
    case .terminate where isService: status = .done
    // A command that finished just as the signal came still reports success, so that nobody runs it again.
    case .interrupt, .terminate: if isService || status != .done { status = .interrupted }
    }
    ThisProcess.exit(status.rawValue)
  }
}
