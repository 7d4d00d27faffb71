/// Content of a known length that is read once, from front to back: a `SourceFile` or a `ZipStream`.
/// `TrackedDownload` serves it as a response body. Its calls block, and must come from one thread at a time.
protocol Download: AnyObject {
  var length: Int64 { get }
  /// Reads the next bytes into the start of `buffer`, and returns their count. `buffer` must not be longer
  /// than the content that remains.
  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int
  /// Advances the read position by at most `count` bytes, and returns the number skipped.
  func skip(_ count: Int64) throws -> Int64
}
