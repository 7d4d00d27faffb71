import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Names one transfer across all the attempts at it.
public struct ResourceID: Hashable, Sendable, CustomStringConvertible {
  let value: UInt128

  /// A random ID.
  public init() { value = .random(in: .min ... .max) }

  /// The same ID for the same `key`, in every run and every version.
  public init(derivedFrom key: [UInt8]) { value = contentDigest(key) }

  init(value: UInt128) { self.value = value }

  /// The ID with these `bytes`. Nil unless there are 16.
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
  /// Nil unless there are 16.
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
