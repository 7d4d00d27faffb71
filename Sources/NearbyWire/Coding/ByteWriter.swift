/// Builds the bytes of a frame or message, which `ByteReader` reads back. Fixed-width integers are
/// big-endian.
package struct ByteWriter {
  package private(set) var bytes: [UInt8] = []

  package init() {}

  package mutating func byte(_ value: UInt8) { bytes.append(value) }

  package mutating func fixed(_ value: some FixedWidthInteger) {
    withUnsafeBytes(of: value.bigEndian) { bytes.append(contentsOf: $0) }
  }

  /// Appends `value` as unsigned LEB128. The value must not be negative.
  package mutating func number(_ value: some BinaryInteger) {
    var rest = UInt64(value)
    while rest >= 0x80 {
      bytes.append(UInt8(truncatingIfNeeded: rest) | 0x80)
      rest >>= 7
    }
    bytes.append(UInt8(rest))
  }

  package mutating func raw(_ value: some Sequence<UInt8>) { bytes.append(contentsOf: value) }

  /// Appends the length of `value` as a `number`, and then its bytes.
  package mutating func blob(_ value: some Collection<UInt8>) {
    number(value.count)
    raw(value)
  }

  package mutating func text(_ value: String) { blob(value.utf8) }
}
