import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// A range of received content. Its digest has been checked, unless it was sent as a run of zeros, which has
/// none. Uncompressed content stays in the buffer in which it arrived, which saves a copy.
struct Chunk: Sendable {
  let range: Range<Int64>
  fileprivate let buffer: Buffer
  /// The position in `buffer` of the chunk's first byte.
  fileprivate let start: Int

  /// Returns a chunk for the subrange `part`, which must lie within `range`. No bytes are copied.
  func part(_ part: Range<Int64>) -> Chunk {
    Chunk(range: part, buffer: buffer, start: start + Int(part.lowerBound - range.lowerBound))
  }

  /// Calls `body` with the bytes of the subrange `part`, which must lie within `range`.
  func withBytes<Result>(of part: Range<Int64>, _ body: (UnsafeRawBufferPointer) throws -> Result) rethrows
    -> Result
  {
    let first: Int = start + Int(part.lowerBound - range.lowerBound)
    return try buffer.withBytes { try body(UnsafeRawBufferPointer(rebasing: $0[first..<first + part.count])) }
  }
}

/// Decompresses the `data` messages that a `ChunkEncoder` made, and checks their digests.
///
/// Each `AnswerReader` has a decoder, which must get every message of its channel in order. The output never
/// exceeds the length in the message's header, which the protocol limits.
final class ChunkDecoder {
  /// The Zstandard decoder of each compression lane, by lane number.
  private var streams: [Int: ZstandardDecoder] = [:]
  private lazy var zeros: Buffer = {
    let buffer = Buffer(capacity: ResourceLimits.chunkBytes)
    buffer.withStorage { _ = $0.initializeMemory(as: UInt8.self, repeating: 0) }
    buffer.count = buffer.capacity
    return buffer
  }()

  func decode(_ header: DataHeader, _ record: Buffer) throws -> Chunk {
    let chunk: Chunk
    switch header.encoding {
    case .zeros: return Chunk(range: header.range, buffer: zeros, start: 0)
    case .raw: chunk = Chunk(range: header.range, buffer: record, start: DataHeader.size)
    case .deflate, .zstdStart, .zstd:
      chunk = Chunk(range: header.range, buffer: try decompress(header, record), start: 0)
    }
    guard chunk.withBytes(of: chunk.range, { contentDigest($0) }) == header.digest else {
      throw NearbyError(.interrupted, "a chunk arrived damaged")
    }
    return chunk
  }

  private func decompress(_ header: DataHeader, _ record: Buffer) throws -> Buffer {
    if header.encoding == .zstdStart {
      streams[header.lane] =
        streams[header.lane] ?? ZstandardDecoder(windowLogLimit: ResourceLimits.windowLog)
      streams[header.lane]?.restart()
    }
    let output = Buffer(capacity: header.length)
    let isValid: Bool = record.withBytes { bytes in
      output.withStorage { storage in
        let source = UnsafeRawBufferPointer(rebasing: bytes[DataHeader.size...])
        return header.encoding == .deflate
          ? Deflate.decode(source, into: storage)
          : streams[header.lane]?.decode(source, into: storage) == true
      }
    }
    guard isValid else { throw WireError("a chunk does not decompress to its stated size") }
    output.count = header.length
    return output
  }
}
