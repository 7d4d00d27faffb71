import Nearby

/// How a command ends. Scripts depend on the numbers.
package enum ExitStatus: Int32, Sendable, Codable {
  case done = 0
  case failed = 1
  /// The command line or the configuration is wrong.
  case usage = 2
  case unreachable = 3
  /// Declined, or not trusted.
  case refused = 4
  /// Delivered in part.
  case partial = 5
  case interrupted = 130
}

/// A failure worded for the user, with the exit status it leads to.
package struct FerryError: Error, Hashable, Sendable, Codable, CustomStringConvertible {
  package let status: ExitStatus
  /// Printable.
  package let message: String

  package init(_ status: ExitStatus, _ message: String) {
    self.status = status
    self.message = message
  }

  /// Classifies any error.
  package init(_ error: any Error) {
    switch error {
    case let error as FerryError: self = error
    case is CancellationError: self.init(.interrupted, "interrupted")
    case let error as NearbyError:
      switch error.code {
      case .invalidArgument: self.init(.usage, error.message)
      case .unreachable, .timedOut: self.init(.unreachable, error.message)
      case .declined, .untrusted: self.init(.refused, error.message)
      default: self.init(.failed, error.message)
      }
    default: self.init(.failed, "\(error)")
    }
  }

  package var description: String { message }
}
