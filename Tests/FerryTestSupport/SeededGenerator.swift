/// The same numbers for the same seed (SplitMix64), so that a failure can be repeated.
package struct SeededGenerator: RandomNumberGenerator, Sendable {
  private var state: UInt64

  package init(seed: UInt64) { state = seed }

  package mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed: UInt64 = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ (mixed >> 27)) &* 0x94D0_49BB_1331_11EB
    return mixed ^ (mixed >> 31)
  }

  /// Bytes that do not compress.
  package mutating func bytes(_ count: Int) -> [UInt8] {
    // The initialiser below would write to the storage that all empty arrays share.
    guard count > 0 else { return [] }
    let words: Int = (count + 7) / 8
    return [UInt8](unsafeUninitializedCapacity: words * 8) { buffer, filled in
      // A bare loop over a pointer stays quick in a debug build.
      if let start = UnsafeMutableRawPointer(buffer.baseAddress)?.assumingMemoryBound(to: UInt64.self) {
        var index: Int = 0
        while index < words {
          start[index] = next()
          index += 1
        }
      }
      filled = count
    }
  }
}
