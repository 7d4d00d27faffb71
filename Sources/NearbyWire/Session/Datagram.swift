/// The clear part of an unreliable message. The sealed payload follows it.
package struct DatagramHeader: Equatable, Sendable {
  package static let size: Int = 17
  private static let version: UInt8 = 1

  /// From the receiver's hello.
  package let token: UInt64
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

/// Lets each datagram counter through once, and none that is far older than the newest.
package struct ReplayWindow: Sendable {
  package static let size: UInt64 = 128

  package private(set) var newest: UInt64 = 0
  /// Bit n is set if `newest - n` has been seen.
  private var seen: UInt128 = 0

  package init() {}

  /// Call only for a datagram that proved authentic.
  package mutating func admit(_ counter: UInt64) -> Bool {
    if counter > newest {
      seen <<= min(counter - newest, Self.size)
      newest = counter
    }
    let age: UInt64 = newest - counter
    guard age < Self.size, seen >> age & 1 == 0 else { return false }
    seen |= 1 << age
    return true
  }
}
