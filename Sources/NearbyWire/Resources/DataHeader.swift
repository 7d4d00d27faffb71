/// The header of a `data` message, which carries one chunk of content.
///
/// Its size is fixed, so the sender can read the payload into a buffer first and write the header in front of
/// it later.
package struct DataHeader: Equatable, Sendable {
  package enum Encoding: UInt8, CaseIterable, Sendable {
    case raw
    /// The chunk is all zeros. It has no payload, and its digest is unused.
    case zeros
    case deflate
    /// The payload begins a Zstandard stream.
    case zstdStart
    /// The payload continues the stream of the previous Zstandard chunk in the same lane.
    case zstd
  }

  /// The header's size in bytes, including the message's type byte.
  package static let size: Int = 32

  package let encoding: Encoding
  /// The index of the interleaved Zstandard stream that the chunk belongs to.
  package let lane: Int
  /// The chunk's size before encoding.
  package let length: Int
  package let offset: Int64
  /// The XXH3-128 digest of the chunk before encoding.
  package let digest: UInt128

  package init(encoding: Encoding, lane: Int = 0, length: Int, offset: Int64, digest: UInt128) {
    self.encoding = encoding
    self.lane = lane
    self.length = length
    self.offset = offset
    self.digest = digest
  }

  package var range: Range<Int64> { offset..<offset + Int64(length) }

  init(from reader: inout ByteReader) throws(WireError) {
    guard let encoding = Encoding(rawValue: try reader.byte()) else {
      throw WireError("a chunk has an unknown encoding")
    }
    self.encoding = encoding
    lane = Int(try reader.byte())
    guard lane < ResourceLimits.compressionLanes else { throw WireError("a chunk has an unknown lane") }
    _ = try reader.byte()
    length = Int(try reader.fixed(UInt32.self))
    offset = try reader.fixed()
    digest = try reader.fixed()
    guard (1...ResourceLimits.chunkBytes).contains(length), (0...ResourceLimits.contentBytes).contains(offset)
    else { throw WireError("a chunk's size or offset is out of range") }
    guard encoding != .raw || reader.remaining == length else {
      throw WireError("a chunk is not as long as its header says")
    }
  }

  func write(to writer: inout ByteWriter) {
    writer.byte(encoding.rawValue)
    writer.byte(UInt8(lane))
    writer.byte(0)
    writer.fixed(UInt32(length))
    writer.fixed(offset)
    writer.fixed(digest)
  }
}
