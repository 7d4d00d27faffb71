import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Cuts ranges of a file or of a transfer's content into content-defined chunks.
struct ChunkScanner {
  /// Fills the buffer from an offset, or throws.
  typealias Read = (UnsafeMutableRawBufferPointer, Int64) throws -> Void

  private let boundary: ChunkBoundary
  private let window: Buffer
  private var ranges: ArraySlice<Range<Int64>>
  /// The part of the current range that is not yet read.
  private var unread: Range<Int64> = 0..<0
  /// The part of `window` that is not yet cut; it ends where `unread` begins.
  private var uncut: Range<Int> = 0..<0

  init(_ ranges: [Range<Int64>], bits: Int) {
    boundary = ChunkBoundary(bits: bits)
    window = Buffer(capacity: max(boundary.maximum * 2, ResourceLimits.chunkBytes))
    self.ranges = ranges[...]
  }

  mutating func next(reading read: Read) throws -> (offset: Int64, chunk: ChunkDescription)? {
    if uncut.isEmpty && unread.isEmpty {
      guard let range = ranges.popFirst() else { return nil }
      unread = range
    }
    if uncut.count < boundary.maximum && !unread.isEmpty { try refill(read) }
    let chunk: ChunkDescription = window.withStorage { storage in
      let bytes = UnsafeRawBufferPointer(rebasing: storage[uncut])
      let length: Int = boundary.firstChunkLength(in: bytes)
      return ChunkDescription(length: length, digest: contentDigest(.init(rebasing: bytes[..<length])))
    }
    defer { uncut = uncut.dropFirst(chunk.length) }
    return (unread.lowerBound - Int64(uncut.count), chunk)
  }

  private mutating func refill(_ read: Read) throws {
    let count: Int = min(window.capacity - uncut.count, unread.count)
    try window.withStorage { storage in
      storage.copyMemory(from: UnsafeRawBufferPointer(rebasing: storage[uncut]))
      try read(
        UnsafeMutableRawBufferPointer(rebasing: storage[uncut.count..<uncut.count + count]), unread.lowerBound
      )
    }
    uncut = 0..<uncut.count + count
    unread = unread.dropFirst(count)
  }
}

extension Buffer {
  /// The first `count` bytes of storage, to be filled.
  func withPrefix<Result>(_ count: Int, _ body: (UnsafeMutableRawBufferPointer) throws -> Result) rethrows
    -> Result
  {
    try withStorage { try body(UnsafeMutableRawBufferPointer(rebasing: $0[..<count])) }
  }
}
