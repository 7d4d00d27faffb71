import NearbyPlatform
import NearbyWire

/// Whoever a connection works for at the moment: a dial, a request, and then a link.
protocol ConnectionOwner: AnyObject {
  /// The TLS handshake is complete.
  func connectionIsSecure(_ connection: Connection)
  /// A round of sending is over, and the lock is about to be let go.
  func connectionDidFlush()
  /// Throwing ends the connection as a breach of the protocol.
  func handle(_ frame: SessionFrame) throws(WireError)
  func handle(record: Buffer, on channel: UInt32) throws(WireError)
  /// The connection ended without the owner asking. `goodbye` is what the peer said, if it said anything.
  func connection(_ connection: Connection, didEnd error: NearbyError, goodbye: Goodbye?)
}

extension ConnectionOwner {
  func connectionIsSecure(_ connection: Connection) {}

  func connectionDidFlush() {}

  func handle(record: Buffer, on channel: UInt32) throws(WireError) {
    throw WireError("it sent a record out of place")
  }
}

extension NearbyError {
  /// What a goodbye from the peer called `name` means to this side's caller.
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
