import NearbyPlatform
import NearbyWire

/// Rebuilds what it can of a file from an older version of it.
///
/// Large chunks are matched first. What is left on both sides is then cut small and matched again, so a
/// small edit to a large file costs few descriptions and few bytes.
final class Delta {
  typealias Write = (UnsafeRawBufferPointer, _ contentOffset: Int64) throws -> Void

  private static let fineBits: Int = 12
  private static let coarseBits: Int = ResourceLimits.chunkingBits.upperBound
  /// Below this, the coarse pass would find only a few chunks.
  private static let smallestCoarse: Int64 = 8 << 20

  private let basis: File
  private let client: ContentClient
  /// The parts of the old version that nothing has matched yet.
  private var spare: [Range<Int64>]

  init(basis: File, size: Int64, client: ContentClient) {
    self.basis = basis
    self.client = client
    spare = [0..<size]
  }

  /// Returns the parts of `ranges` that the old version does not have.
  func copyMatches(in ranges: [Range<Int64>], write: Write) async throws -> [Range<Int64>] {
    var missing: [Range<Int64>] = ranges
    if missing.totalLength >= Self.smallestCoarse {
      missing = try await match(missing, bits: Self.coarseBits, write)
    }
    // Chunks grow with what is left, which bounds both the index and the descriptions on the wire.
    let left: Int64 = max(missing.totalLength, spare.totalLength)
    let leftBits: Int = Int64.bitWidth - left.leadingZeroBitCount
    let bits: Int = max(Self.fineBits, leftBits - EngineLimits.indexedChunks.trailingZeroBitCount + 1)
    guard !missing.isEmpty, !spare.isEmpty, bits < Self.coarseBits else { return missing }
    return try await match(missing, bits: bits, write)
  }

  private func match(_ ranges: [Range<Int64>], bits: Int, _ write: Write) async throws -> [Range<Int64>] {
    let scratch = Buffer(capacity: ChunkBoundary(bits: bits).maximum)
    var old: [Range<Int64>] = []
    var positions: [UInt128: Int] = [:]
    var used: Set<Int> = []
    var missing: [Range<Int64>] = []
    func prepare() throws { (old, positions) = try index(bits: bits) }
    try await client.fetchChunks(ranges, bits: bits, prepare: prepare) { range, chunk in
      // The digest is checked again as the bytes are copied, in case the old version is being changed.
      guard let position = positions[chunk.digest], old[position].count == chunk.length,
        basis.holds(chunk.digest, at: old[position], scratch: scratch)
      else { return missing.extend(with: range) }
      try scratch.withPrefix(chunk.length) { try write(UnsafeRawBufferPointer($0), range.lowerBound) }
      used.insert(position)
      try await client.advance(by: Int64(chunk.length))
    }
    spare = []
    for position in old.indices where !used.contains(position) { spare.extend(with: old[position]) }
    return missing
  }

  private func index(bits: Int) throws -> (chunks: [Range<Int64>], positions: [UInt128: Int]) {
    var scanner = ChunkScanner(spare, bits: bits)
    var chunks: [Range<Int64>] = []
    var positions: [UInt128: Int] = [:]
    // A read that fails or falls short only spoils matches, and those are checked when they are used.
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
