import Dispatch
import FerryHome
import FerryKit
import NearbyPlatform

/// Runs a command, stops it by cancellation when a signal or a closed pipe says so, and ends the process.
final class Lifetime: Sendable {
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

  func watchSignals() throws(SystemError) {
    try Signal.watch { [self] signal in
      switch signal {
      case .interrupt: stop(.interrupt)
      case .terminate, .hangUp: stop(.terminate)
      // Elsewhere, since drawing can block, and this thread must stay free to hear a Ctrl-C.
      case .resize, .resume: DispatchQueue.global().async { self.screen.redraw() }
      case .suspend: DispatchQueue.global().async { self.screen.suspend() }
      case .closedPipe: break
      }
    }
  }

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

  /// Being killed loses nothing either, so a second Ctrl-C, or a command that is slow to stop, just ends.
  func stop(_ cause: Cause) {
    let (earlier, work): (Cause?, Task<ExitStatus, Never>?) = state.withLock { state in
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
    // Elsewhere, since the caller may hold a lock that a cancellation handler wants.
    DispatchQueue.global().async {
      if cause == .interrupt { self.screen.eraseEcho() }
      work?.cancel()
    }
  }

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
    // A command that finished its work just as the signal came is not to be run again.
    case .interrupt, .terminate: if isService || status != .done { status = .interrupted }
    }
    ThisProcess.exit(status.rawValue)
  }
}
