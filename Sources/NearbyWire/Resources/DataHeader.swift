/// Describes one chunk of content. Its size is fixed, so the payload can be read into place before it.
package struct DataHeader: Equatable, Sendable {
  package enum Encoding: UInt8, CaseIterable, Sendable {
    case raw
    /// No payload and no digest.
    case zeros
    case deflate
    /// Begins a Zstandard stream.
    case zstdStart
    /// Continues the stream of the previous Zstandard chunk in the same lane.
    case zstd
  }

  /// With the record's type byte.
  package static let size: Int = 32

  package let encoding: Encoding
  /// Which of the interleaved Zstandard streams the chunk belongs to.
  package let lane: Int
  /// The size before encoding.
  package let length: Int
  package let offset: Int64
  /// Of the bytes before encoding.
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
