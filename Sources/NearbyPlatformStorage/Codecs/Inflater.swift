import CNearbyZlib
import NearbyPlatform

/// Decompresses one raw deflate stream that arrives in pieces, as the members of a ZIP archive do. Only one
/// thread may use it at a time.
package final class Inflater {
  /// Whether the stream's last block has been decoded.
  package private(set) var isFinished: Bool = false
  /// zlib keeps the stream's address, so it must not move.
  private let stream: UnsafeMutablePointer<z_stream> = .allocate(capacity: 1)
  private let output = Buffer(capacity: Buffer.pooledCapacity)

  package init() {
    stream.initialize(to: z_stream())
    // A negative window size selects a stream without a header. After a failure, `decode` returns false.
    inflateInit2_(stream, -MAX_WBITS, ZLIB_VERSION, Int32(MemoryLayout<z_stream>.size))
  }

  deinit {
    inflateEnd(stream)
    stream.deallocate()
  }

  /// Decodes `input`, and passes the result to `take` in pieces. Returns false if the stream is damaged.
  package func decode(_ input: UnsafeRawBufferPointer, _ take: (UnsafeRawBufferPointer) throws -> Void)
    rethrows -> Bool
  {
    stream.pointee.next_in = UnsafeMutablePointer(
      mutating: input.baseAddress?.assumingMemoryBound(to: Bytef.self))
    stream.pointee.avail_in = uInt(input.count)
    while !isFinished {
      let status: Int32 = output.withStorage { storage in
        stream.pointee.next_out = storage.baseAddress?.assumingMemoryBound(to: Bytef.self)
        stream.pointee.avail_out = uInt(storage.count)
        return inflate(stream, Z_NO_FLUSH)
      }
      guard [Z_OK, Z_STREAM_END, Z_BUF_ERROR].contains(status) else { return false }
      isFinished = status == Z_STREAM_END
      output.count = output.capacity - Int(stream.pointee.avail_out)
      try output.withBytes { try take($0) }
      if stream.pointee.avail_out > 0 { break }
    }
    return true
  }
}
