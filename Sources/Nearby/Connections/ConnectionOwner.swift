import NearbyPlatform
import NearbyWire

/// The object that receives a connection's frames and learns of its end.
///
/// The owner changes as the connection advances: an `AddressSearch`, then an `OutgoingRequest` or
/// `IncomingRequest`, and then a `Membership`. Every call is made under the loop's lock.
protocol ConnectionOwner: AnyObject {
  /// Called when the TLS handshake is complete.
  func connectionIsSecure(_ connection: Connection)
  /// Called when a turn of sending is over, just before the loop's lock is released.
  func connectionDidFlush()
  /// Handles a frame from the peer. Throwing ends the connection as a protocol violation.
  func handle(_ frame: SessionFrame) throws(WireError)
  func handle(record: Buffer, on channel: UInt32) throws(WireError)
  /// Called when the connection ends without the owner having closed it. `goodbye` is the peer's last frame,
  /// if it sent one.
  func connection(_ connection: Connection, didEnd error: NearbyError, goodbye: Goodbye?)
}

extension ConnectionOwner {
  func connectionIsSecure(_ connection: Connection) {}

  func connectionDidFlush() {}

  func handle(record: Buffer, on channel: UInt32) throws(WireError) {
    throw WireError("it sent a record out of place")
  }
}
