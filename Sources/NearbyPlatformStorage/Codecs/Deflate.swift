import CNearbyZlib

/// Compression in the zlib format, which the transfer engine uses for single chunks. Each call handles one
/// complete stream, so calls are independent.
package enum Deflate {
  /// Compresses `source` into `destination`. Returns the number of bytes written, or nil if the result does
  /// not fit.
  package static func encode(
    _ source: UnsafeRawBufferPointer, into destination: UnsafeMutableRawBufferPointer, level: Int
  ) -> Int? {
    var size = uLongf(destination.count)
    let result: Int32 = compress2(
      destination.baseAddress, &size, source.baseAddress, uLong(source.count), Int32(level))
    return result == Z_OK ? Int(size) : nil
  }

  /// Decompresses `source` into `destination`. Returns whether `source` was valid and filled `destination`
  /// exactly.
  package static func decode(
    _ source: UnsafeRawBufferPointer, into destination: UnsafeMutableRawBufferPointer
  ) -> Bool {
    var size = uLongf(destination.count)
    let result: Int32 = uncompress(destination.baseAddress, &size, source.baseAddress, uLong(source.count))
    return result == Z_OK && size == destination.count
  }
}
