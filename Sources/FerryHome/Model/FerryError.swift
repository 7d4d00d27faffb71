import Nearby

/// An error with a message for the user and the exit status that it causes. Commands and the service throw
/// it, and it can cross the control socket. Whoever creates it must escape any untrusted text in the message.
package struct FerryError: Error, Hashable, Sendable, Codable, CustomStringConvertible {
  package let status: ExitStatus
  package let message: String

  package init(_ status: ExitStatus, _ message: String) {
    self.status = status
    self.message = message
  }

  /// Converts any error to a `FerryError`, and chooses the exit status from the error's type and code.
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
