import Nearby

/// What an error means for the next attempt. Senders, receivers and the outbox all judge by this.
package enum Setback: Equatable, Sendable {
  /// The device was not reached. If another key turned up in its place, the real one has `grace` to appear.
  case absent(grace: Duration?)
  /// The link broke, or the other side stopped or is busy.
  case interrupted
  case noRoom
  /// The receiver cannot write, for another reason than room.
  case unwritable
  case sourceChanged
  /// A person or a rule said no, and would say so again.
  case refused
  /// Something on this side is wrong, such as a source that cannot be read.
  case failed

  package init(_ error: any Error) {
    if let absence = error as? Absence {
      self = .absent(grace: absence.obstacle?.grace)
      return
    }
    self =
      switch error is CancellationError ? .interrupted : (error as? NearbyError)?.code {
      case .unreachable?, .timedOut?, .untrusted?, .outdated?: .absent(grace: nil)
      case .connectionLost?, .notConnected?, .closed?, .interrupted?: .interrupted
      case .noSpace?: .noRoom
      case .storage?: .unwritable
      case .sourceChanged?: .sourceChanged
      case .declined?, .cancelled?, .limitExceeded?, .protocolViolation?: .refused
      default: .failed
      }
  }

  static func isLossOfConnection(_ error: any Error) -> Bool {
    [.connectionLost, .notConnected, .closed].contains((error as? NearbyError)?.code)
  }

  /// Whether it may end without anyone's help.
  package var isPassing: Bool { self != .refused && self != .failed }
}
