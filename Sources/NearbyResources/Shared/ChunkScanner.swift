import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Cuts byte ranges into content-defined chunks, and computes each chunk's digest.
///
/// The sender runs it on the new content and `Delta` runs it on the receiver's old file. Both sides must cut
/// equal bytes at the same places, or no chunks would match.
struct ChunkScanner {
  /// A function that fills the buffer with the bytes at the given offset, or throws.
  typealias Read = (UnsafeMutableRawBufferPointer, Int64) throws -> Void

  private let boundary: ChunkBoundary
  private let window: Buffer
  private var ranges: ArraySlice<Range<Int64>>
  /// The part of the current range that is not yet read.
  private var unread: Range<Int64> = 0..<0
  /// The part of `window` that is read but not yet cut into chunks. Its bytes end where `unread` begins.
  private var uncut: Range<Int> = 0..<0

  /// Creates a scanner whose chunks average 2^`bits` bytes.
  init(_ ranges: [Range<Int64>], bits: Int) {
    boundary = ChunkBoundary(bits: bits)
    window = Buffer(capacity: max(boundary.maximum * 2, ResourceLimits.chunkBytes))
    self.ranges = ranges[...]
  }

  /// Returns the next chunk and its offset, or nil after the last range.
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

  /// Moves the uncut bytes to the start of `window`, and reads more bytes after them.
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
