/// Builds a frame. Fixed-width integers are big-endian; `number` is unsigned LEB128.
package struct ByteWriter {
  package private(set) var bytes: [UInt8] = []

  package init() {}

  package mutating func byte(_ value: UInt8) { bytes.append(value) }

  package mutating func fixed(_ value: some FixedWidthInteger) {
    withUnsafeBytes(of: value.bigEndian) { bytes.append(contentsOf: $0) }
  }

  /// `value` must not be negative.
  package mutating func number(_ value: some BinaryInteger) {
    var rest = UInt64(value)
    while rest >= 0x80 {
      bytes.append(UInt8(truncatingIfNeeded: rest) | 0x80)
      rest >>= 7
    }
    bytes.append(UInt8(rest))
  }

  package mutating func raw(_ value: some Sequence<UInt8>) { bytes.append(contentsOf: value) }

  /// The length as a `number`, then the bytes.
  package mutating func blob(_ value: some Collection<UInt8>) {
    number(value.count)
    raw(value)
  }

  package mutating func text(_ value: String) { blob(value.utf8) }
}
