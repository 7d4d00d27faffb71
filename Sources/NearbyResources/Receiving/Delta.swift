import NearbyPlatform
import NearbyWire

/// Copies the unchanged parts of a file from the inbox's older version, so that only the differences are
/// fetched. `Assembly` creates one for each changed file.
///
/// Large content-defined chunks are matched first. The unmatched rest on both sides is then cut into small
/// chunks and matched again, so a small edit to a large file costs few chunk descriptions and few bytes.
final class Delta {
  typealias Write = (UnsafeRawBufferPointer, _ contentOffset: Int64) throws -> Void

  /// The base-2 logarithm of the smallest average chunk size in the pass with small chunks.
  private static let fineBits: Int = 12
  private static let coarseBits: Int = ResourceLimits.chunkingBits.upperBound
  /// The fewest missing bytes for which the pass with large chunks runs. For less, it would find only a few
  /// chunks.
  private static let smallestCoarse: Int64 = 8 << 20

  /// The older version of the file.
  private let basis: File
  private let client: ContentClient
  /// The parts of the old version that nothing has matched yet.
  private var unmatched: [Range<Int64>]

  init(basis: File, size: Int64, client: ContentClient) {
    self.basis = basis
    self.client = client
    unmatched = [0..<size]
  }

  /// Passes to `write` the parts of `ranges` that the old version contains, and returns the parts that must
  /// still be fetched. Matching is by whole chunks, so some common bytes are missed.
  func copyMatches(in ranges: [Range<Int64>], write: Write) async throws -> [Range<Int64>] {
    var missing: [Range<Int64>] = ranges
    if missing.totalLength >= Self.smallestCoarse {
      missing = try await match(missing, bits: Self.coarseBits, write)
    }
    // The chunk size grows with the unmatched size, which bounds both the index and the descriptions on the
    // wire.
    let left: Int64 = max(missing.totalLength, unmatched.totalLength)
    let leftBits: Int = Int64.bitWidth - left.leadingZeroBitCount
    let bits: Int = max(Self.fineBits, leftBits - EngineLimits.indexedChunks.trailingZeroBitCount + 1)
    guard !missing.isEmpty, !unmatched.isEmpty, bits < Self.coarseBits else { return missing }
    return try await match(missing, bits: bits, write)
  }

  /// Runs one pass with chunks that average 2^`bits` bytes, and returns the parts of `ranges` that did not
  /// match.
  private func match(_ ranges: [Range<Int64>], bits: Int, _ write: Write) async throws -> [Range<Int64>] {
    let scratch = Buffer(capacity: ChunkBoundary(bits: bits).maximum)
    var old: [Range<Int64>] = []
    var positions: [UInt128: Int] = [:]
    var used: Set<Int> = []
    var missing: [Range<Int64>] = []
    func prepare() throws { (old, positions) = try index(bits: bits) }
    try await client.fetchChunks(ranges, bits: bits, prepare: prepare) { range, chunk in
      // The digest is checked again as the bytes are copied, in case another program is changing the old
      // version.
      guard let position = positions[chunk.digest], old[position].count == chunk.length,
        basis.holds(chunk.digest, at: old[position], scratch: scratch)
      else {
        missing.extend(with: range)
        return
      }
      try scratch.withPrefix(chunk.length) { try write(UnsafeRawBufferPointer($0), range.lowerBound) }
      used.insert(position)
      try await client.advance(by: Int64(chunk.length))
    }
    unmatched = []
    for position in old.indices where !used.contains(position) { unmatched.extend(with: old[position]) }
    return missing
  }

  /// Cuts the unmatched parts of the old version into chunks, and stops at `EngineLimits.indexedChunks` or at
  /// a read error. Returns their ranges, and each digest's position in that list.
  private func index(bits: Int) throws -> (chunks: [Range<Int64>], positions: [UInt128: Int]) {
    var scanner = ChunkScanner(unmatched, bits: bits)
    var chunks: [Range<Int64>] = []
    var positions: [UInt128: Int] = [:]
    // A failed or short read only loses matches, because every match is checked when it is used.
    while chunks.count < EngineLimits.indexedChunks,
      let (offset, chunk) = try? scanner.next(reading: { _ = try basis.read(into: $0, at: $1) })
    {
      try Task.checkCancellation()
      positions[chunk.digest] = chunks.count
      chunks.append(offset..<offset + Int64(chunk.length))
    }
    return (chunks, positions)
  }
}
