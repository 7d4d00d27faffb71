import Nearby

/// The category of an error, which decides whether a transfer is retried. Senders, receivers and the outbox
/// all classify errors with this type, so that they agree.
package enum FailureKind: Equatable, Sendable {
  /// The device was not reached. `grace` shortens how long to keep trying, if another key answered in the
  /// device's place or its Ferry is too old.
  case absent(grace: Duration?)
  /// The connection was lost, or the other device stopped or is busy.
  case interrupted
  /// The receiver's disk is full.
  case noRoom
  /// The receiver cannot write, for a reason other than a full disk.
  case unwritable
  case sourceChanged
  /// A user declined or cancelled the transfer, a rule or a limit forbids it, or a device broke the protocol.
  /// A retry would get the same answer.
  case refused
  /// An error of no other kind, such as a source that cannot be read. `RetryPolicy` does not retry it.
  case failed

  package init(_ error: any Error) {
    if let dialFailure = error as? DialFailure {
      self = .absent(grace: dialFailure.obstacle?.grace)
      return
    }
    let code: NearbyError.Code? = error is CancellationError ? .interrupted : (error as? NearbyError)?.code
    self =
      switch code {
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

  /// Whether the cause may go away by itself, so that a retry can succeed.
  package var isTransient: Bool { self != .refused && self != .failed }
}
