import CNearbyZstd
import NearbyPlatform

/// Compresses a sender's chunks as one Zstandard stream, so that each chunk can refer to earlier chunks.
///
/// The receiver must therefore decode every chunk, in order. Only one thread may use an encoder at a time.
package final class ZstandardEncoder {
  private let context: OpaquePointer

  package init?() {
    guard let context = ZSTD_createCCtx() else { return nil }
    self.context = context
  }

  deinit { ZSTD_freeCCtx(context) }

  /// Begins a new stream that refers to no earlier chunk. The stream's window is 2^`windowLog` bytes.
  package func restart(level: Int, windowLog: Int) {
    ZSTD_CCtx_reset(context, ZSTD_reset_session_only)
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, Int32(level))
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, Int32(windowLog))
    // The default tables of the high levels would take tens of megabytes. A value of 0 selects the default.
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, level > 4 ? 19 : 0)
    ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, level > 4 ? 19 : 0)
    // Levels 5 to 8 compare 16 match candidates in one instruction, so searching all 16 is cheap. Ignoring
    // matches shorter than 6 bytes recovers the extra time.
    let isMiddle: Bool = (5...8).contains(level)
    ZSTD_CCtx_setParameter(context, ZSTD_c_searchLog, isMiddle ? 4 : 0)
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, isMiddle ? 6 : 0)
  }

  /// Compresses one chunk into `destination`, and returns the number of bytes written. Returns nil if the
  /// result does not fit, after which the caller must call `restart`.
  package func encode(_ source: UnsafeRawBufferPointer, into destination: UnsafeMutableRawBufferPointer)
    -> Int?
  {
    var input = ZSTD_inBuffer(src: source.baseAddress, size: source.count, pos: 0)
    var output = ZSTD_outBuffer(dst: destination.baseAddress, size: destination.count, pos: 0)
    let pending: Int = ZSTD_compressStream2(context, &output, &input, ZSTD_e_flush)
    return pending == 0 && input.pos == input.size ? output.pos : nil
  }
}

/// Decompresses the chunks of a `ZstandardEncoder` on the receiver, in the order in which they were encoded.
///
/// It refuses a stream whose window exceeds 2^`windowLogLimit` bytes, which bounds its memory. Only one
/// thread may use a decoder at a time.
package final class ZstandardDecoder {
  private let context: OpaquePointer

  package init?(windowLogLimit: Int) {
    guard let context = ZSTD_createDCtx() else { return nil }
    self.context = context
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, Int32(windowLogLimit))
  }

  deinit { ZSTD_freeDCtx(context) }

  package func restart() { ZSTD_DCtx_reset(context, ZSTD_reset_session_only) }

  /// Decompresses one chunk into `destination`. Returns whether `source` was valid and filled `destination`
  /// exactly.
  package func decode(_ source: UnsafeRawBufferPointer, into destination: UnsafeMutableRawBufferPointer)
    -> Bool
  {
    var input = ZSTD_inBuffer(src: source.baseAddress, size: source.count, pos: 0)
    var output = ZSTD_outBuffer(dst: destination.baseAddress, size: destination.count, pos: 0)
    while input.pos < input.size || output.pos < output.size {
      let before: Int = input.pos + output.pos
      guard ZSTD_isError(ZSTD_decompressStream(context, &output, &input)) == 0,
        input.pos + output.pos > before
      else { return false }
    }
    return true
  }
}
