/// The unencrypted start of an unreliable message's datagram. The encrypted payload follows it.
package struct DatagramHeader: Equatable, Sendable {
  package static let size: Int = 17
  private static let version: UInt8 = 1

  /// The `datagramToken` from the receiver's `Hello`, which identifies the connection.
  package let token: UInt64
  /// The datagram's sequence number, from 1. It is also the cipher's nonce.
  package let counter: UInt64

  package init(token: UInt64, counter: UInt64) {
    self.token = token
    self.counter = counter
  }

  package init(from reader: inout ByteReader) throws(WireError) {
    guard try reader.byte() == Self.version else { throw WireError("a datagram has an unknown version") }
    token = try reader.fixed()
    counter = try reader.fixed()
  }

  package var encoded: [UInt8] {
    var writer = ByteWriter()
    writer.byte(Self.version)
    writer.fixed(token)
    writer.fixed(counter)
    return writer.bytes
  }
}
