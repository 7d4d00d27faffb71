/// Content-defined chunking with a rolling Gear hash, so that an insertion changes only the chunks around it.
///
/// A sender and a receiver use it to find what two versions of a file share, so both must cut at the same
/// places.
package struct ChunkBoundary: Sendable {
  /// The hash value for each byte, from SplitMix64 with a state of zero. The table is part of the protocol.
  private static let gear: [UInt64] = (1...UInt64(256)).map { step in
    var value: UInt64 = step &* 0x9E37_79B9_7F4A_7C15
    value = (value ^ (value >> 30)) &* 0xBF58_476D_1CE4_E5B9
    value = (value ^ (value >> 27)) &* 0x94D0_49BB_1331_11EB
    return value ^ (value >> 31)
  }

  package let maximum: Int
  private let minimum: Int
  private let threshold: UInt64

  /// Creates a chunker whose chunks average `1 << bits` bytes. `bits` must lie in
  /// `ResourceLimits.chunkingBits`.
  package init(bits: Int) {
    minimum = 1 << (bits - 1)
    maximum = 4 << bits
    threshold = 1 << UInt64(65 - bits)
  }

  /// Returns the length of the first chunk. `bytes` must hold at least `maximum` bytes, or all that remains
  /// of the range being cut.
  package func firstChunkLength(in bytes: UnsafeRawBufferPointer) -> Int {
    let end: Int = min(bytes.count, maximum)
    guard end > minimum else { return end }
    return Self.gear.withUnsafeBufferPointer { gear in
      var roll: UInt64 = 0
      // Each byte is shifted out after 64 steps, so starting here gives the same value as starting at 0.
      var position: Int = minimum - 64
      while position < end {
        roll = (roll &<< 1) &+ gear[Int(bytes[position])]
        position &+= 1
        if roll < threshold, position >= minimum { break }
      }
      return position
    }
  }
}
