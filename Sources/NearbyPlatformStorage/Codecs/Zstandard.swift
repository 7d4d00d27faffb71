import CNearbyZstd
import NearbyPlatform

/// Compresses chunk after chunk as one Zstandard stream, so each can refer to those before it.
package final class ZstandardEncoder {
  private let context: OpaquePointer

  package init?() {
    guard let context = ZSTD_createCCtx() else { return nil }
    self.context = context
  }

  deinit { ZSTD_freeCCtx(context) }

  /// Forgets the history and begins a new stream.
  package func restart(level: Int, windowLog: Int) {
    ZSTD_CCtx_reset(context, ZSTD_reset_session_only)
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, Int32(level))
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, Int32(windowLog))
    // The high levels' default tables alone would take tens of megabytes.
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, level > 4 ? 19 : 0)
    ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, level > 4 ? 19 : 0)
    // The middle levels compare 16 candidates in one instruction, so trying them all is cheap, and ignoring
    // the shortest matches pays for it.
    let isMiddle: Bool = (5...7).contains(level)
    ZSTD_CCtx_setParameter(context, ZSTD_c_searchLog, isMiddle ? 4 : 0)
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, isMiddle ? 6 : 0)
  }

  /// Returns the size written, or nil if it does not fit; then the stream must be restarted.
  package func encode(_ source: UnsafeRawBufferPointer, into destination: UnsafeMutableRawBufferPointer)
    -> Int?
  {
    var input = ZSTD_inBuffer(src: source.baseAddress, size: source.count, pos: 0)
    var output = ZSTD_outBuffer(dst: destination.baseAddress, size: destination.count, pos: 0)
    let pending: Int = ZSTD_compressStream2(context, &output, &input, ZSTD_e_flush)
    return pending == 0 && input.pos == input.size ? output.pos : nil
  }
}

/// Reads what `ZstandardEncoder` wrote, in bounded memory.
package final class ZstandardDecoder {
  private let context: OpaquePointer

  package init?(windowLogLimit: Int) {
    guard let context = ZSTD_createDCtx() else { return nil }
    self.context = context
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, Int32(windowLogLimit))
  }

  deinit { ZSTD_freeDCtx(context) }

  package func restart() { ZSTD_DCtx_reset(context, ZSTD_reset_session_only) }

  /// Returns whether `source` was valid and filled `destination` exactly.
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
