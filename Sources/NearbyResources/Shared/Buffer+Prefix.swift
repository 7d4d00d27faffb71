import NearbyPlatform

extension Buffer {
  /// Calls `body` with the first `count` bytes of the buffer's storage, which may be uninitialised.
  func withPrefix<Result>(_ count: Int, _ body: (UnsafeMutableRawBufferPointer) throws -> Result) rethrows
    -> Result
  {
    try withStorage { try body(UnsafeMutableRawBufferPointer(rebasing: $0[..<count])) }
  }
}
