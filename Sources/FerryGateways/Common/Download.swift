/// The bytes of a download, read in order.
protocol Download: AnyObject {
  var length: Int64 { get }
  /// Fills the start of `buffer`, which must not reach past the end, and returns the count.
  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int
  /// Moves on by at most `count` bytes, and returns how many.
  func skip(_ count: Int64) throws -> Int64
}
