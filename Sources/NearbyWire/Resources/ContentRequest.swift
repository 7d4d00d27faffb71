/// A receiver's request for ranges of the content, as bytes or as a description of them. The sender answers
/// requests in order, and keeps no state between them.
package struct ContentRequest: Equatable, Sendable {
  /// The form in which the sender answers.
  package enum Form: Equatable, Sendable {
    case bytes
    /// One digest for each block of each file.
    case digests
    /// No content, only `done` and any `drop` before it. This confirms that content which arrived another way
    /// is still as offered.
    case check
    /// The lengths and digests of content-defined chunks that average `1 << bits` bytes.
    case chunks(bits: Int)
  }

  private static let zstdFlag: UInt64 = 1

  package let form: Form
  /// The requested ranges, in ascending order. No range is empty. A request for a stream has no ranges.
  package let ranges: [Range<Int64>]
  /// Whether the receiver decodes Zstandard. Every receiver decodes deflate.
  package let acceptsZstd: Bool

  package init(_ form: Form, _ ranges: [Range<Int64>], acceptsZstd: Bool = true) {
    self.form = form
    self.ranges = ranges
    self.acceptsZstd = acceptsZstd
  }

  init(from reader: inout ByteReader) throws(WireError) {
    acceptsZstd = try reader.number(atMost: UInt64.max) & Self.zstdFlag != 0
    switch Int(try reader.byte()) {
    case 0: form = .bytes
    case 1: form = .digests
    case 2: form = .check
    case let bits where ResourceLimits.chunkingBits.contains(bits): form = .chunks(bits: bits)
    default: throw WireError("a request has an unknown form")
    }
    var ranges: [Range<Int64>] = []
    var end: Int64 = 0
    for _ in 0..<(try reader.number(atMost: ResourceLimits.rangesPerRequest)) {
      let start: Int64 = end + (try reader.number(atMost: ResourceLimits.contentBytes - end))
      end = start + (try reader.number(atMost: ResourceLimits.contentBytes - start))
      guard end > start else { throw WireError("a request has an empty range") }
      ranges.append(start..<end)
    }
    self.ranges = ranges
  }

  func write(to writer: inout ByteWriter) {
    writer.number(acceptsZstd ? Self.zstdFlag : 0)
    switch form {
    case .bytes: writer.byte(0)
    case .digests: writer.byte(1)
    case .check: writer.byte(2)
    case .chunks(let bits): writer.byte(UInt8(bits))
    }
    writer.number(ranges.count)
    var end: Int64 = 0
    for range in ranges {
      writer.number(range.lowerBound - end)
      writer.number(range.upperBound - range.lowerBound)
      end = range.upperBound
    }
  }
}
