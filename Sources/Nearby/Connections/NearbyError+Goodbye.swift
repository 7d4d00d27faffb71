import NearbyPlatform
import NearbyWire

extension NearbyError {
  /// Creates the error that the application sees when the peer called `name` sends `goodbye`.
  init(_ goodbye: Goodbye, from name: String) {
    let detail: String = goodbye.text.isEmpty ? "" : ": \(printable(goodbye.text))"
    let (code, what): (Code, String) =
      switch goodbye.reason {
      case .left: (.notConnected, "left")
      case .declined: (.declined, "declined\(detail)")
      case .untrusted: (.untrusted, "does not trust this device")
      case .wrongService: (.unreachable, "runs another service")
      case .encryptionMismatch:
        (.encryptionMismatch, "disagrees about encryption: one side requires it and the other refuses it")
      case .protocolViolation: (.protocolViolation, "could not understand this device\(detail)")
      case .busy: (.limitExceeded, "has too many connections. Try again later")
      case .unknownMembership: (.notConnected, "has restarted or closed its session")
      case .superseded: (.notConnected, "replaced this connection with another")
      case .suspending: (.connectionLost, "was suspended")
      }
    self.init(code, "\(name) \(what)" + (what.hasSuffix(".") ? "" : "."))
  }
}
