import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The 128-bit identifier of a transfer. All attempts at the transfer have the same ID, which is how the
/// receiver recognises a transfer that it can resume.
public struct ResourceID: Hashable, Sendable, CustomStringConvertible {
  let value: UInt128

  /// Creates a random ID.
  public init() { value = .random(in: .min ... .max) }

  /// Creates an ID from a hash of `key`. A key gives the same ID in every run and every version of the
  /// library.
  public init(derivedFrom key: [UInt8]) { value = contentDigest(key) }

  init(value: UInt128) { self.value = value }

  /// Recreates an ID from its `bytes`. Returns nil unless there are exactly 16 bytes.
  package init?(bytes: [UInt8]) {
    guard let value = UInt128(bigEndianBytes: bytes) else { return nil }
    self.value = value
  }

  /// The ID's 16 bytes.
  public var bytes: [UInt8] { value.bigEndianBytes }

  /// The ID in hexadecimal.
  public var description: String { hexadecimal(bytes) }
}

extension UInt128 {
  /// Decodes a big-endian integer. Returns nil unless there are exactly 16 bytes.
  package init?(bigEndianBytes bytes: [UInt8]) {
    guard bytes.count == 16 else { return nil }
    self = bytes.reduce(0) { $0 << 8 | UInt128($1) }
  }

  package var bigEndianBytes: [UInt8] {
    var writer = ByteWriter()
    writer.fixed(self)
    return writer.bytes
  }
}
