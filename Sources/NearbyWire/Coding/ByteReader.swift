/// Reads the encodings that `ByteWriter` writes. Every frame and message from a peer is parsed with it.
///
/// Each read checks its length, and throws `WireError` for bad input. The reader does not own its bytes, so
/// it must not outlive them.
package struct ByteReader {
  private let bytes: UnsafeRawBufferPointer
  package private(set) var position: Int = 0

  package init(_ bytes: UnsafeRawBufferPointer) { self.bytes = bytes }

  /// Runs `body` with a reader over `bytes`.
  package static func reading<Result>(
    _ bytes: [UInt8], _ body: (inout ByteReader) throws -> Result
  ) rethrows -> Result {
    try bytes.withUnsafeBytes { raw in
      var reader = ByteReader(raw)
      return try body(&reader)
    }
  }

  package var remaining: Int { bytes.count - position }
  package var isAtEnd: Bool { remaining == 0 }

  package mutating func byte() throws(WireError) -> UInt8 { try view(1)[0] }

  /// Reads a big-endian integer.
  package mutating func fixed<Value: FixedWidthInteger & BitwiseCopyable>(
    _: Value.Type = Value.self
  ) throws(WireError) -> Value {
    Value(bigEndian: try view(MemoryLayout<Value>.size).loadUnaligned(as: Value.self))
  }

  /// Reads an unsigned LEB128 number, and throws if it exceeds `limit`.
  package mutating func number<Value: FixedWidthInteger>(atMost limit: Value = .max) throws(WireError)
    -> Value
  {
    let wide: UInt64 = try wideNumber()
    guard let value = Value(exactly: wide), value <= limit else {
      throw WireError("the number \(wide) is over its limit of \(limit)")
    }
    return value
  }

  package mutating func raw(_ count: Int) throws(WireError) -> [UInt8] { Array(try view(count)) }

  /// Reads a length of at most `limit`, and then that many bytes.
  package mutating func blob(atMost limit: Int) throws(WireError) -> [UInt8] {
    try raw(try number(atMost: limit))
  }

  package mutating func text(atMost limit: Int) throws(WireError) -> String {
    guard let text = String(validating: try blob(atMost: limit), as: UTF8.self) else {
      throw WireError("a text field is not UTF-8")
    }
    return text
  }

  /// Reads the next `count` bytes without copying them.
  package mutating func view(_ count: Int) throws(WireError) -> UnsafeRawBufferPointer {
    guard count >= 0, count <= remaining else { throw WireError("a frame ends too early") }
    defer { position += count }
    return UnsafeRawBufferPointer(rebasing: bytes[position..<position + count])
  }

  private mutating func wideNumber() throws(WireError) -> UInt64 {
    var value: UInt64 = 0
    for shift: UInt64 in stride(from: 0, to: 64, by: 7) {
      let next: UInt8 = try byte()
      if shift == 63 && next > 1 { break }
      value |= UInt64(next & 0x7F) << shift
      if next < 0x80 { return value }
    }
    throw WireError("a number does not fit in 64 bits")
  }
}
