import NearbyPlatform
import NearbyWire

/// The sender's cache of SHA-256 digests of content blocks, with which receivers verify what their fellows
/// send.
///
/// All `RelaySeat`s with the same content share one cache, so the sender reads and hashes each block about
/// once.
final class BlockDigests: Sendable {
  private struct Cache {
    var recent: [Range<Int64>: [UInt8]] = [:]
    var older: [Range<Int64>: [UInt8]] = [:]

    subscript(block: Range<Int64>) -> [UInt8]? { recent[block] ?? older[block] }
  }

  /// The number of digests in each half of the cache, which covers 1 GiB of content. Blocks are hashed again
  /// for a receiver that is further behind.
  private static let generation: Int = 4096

  private let cache = Locked<Cache>(Cache())
  /// The lock that lets one request at a time hash blocks. Receivers request the same blocks at nearly the
  /// same time, so later requests then find them cached.
  private let hashingLock = TaskLock()

  /// Returns the digest of each block. Returns an empty array if the source has changed or cannot be read,
  /// and the receiver learns the reason when it requests the bytes from the sender. The call blocks.
  func digests(of blocks: [Range<Int64>], in items: OutgoingItems) async throws -> [[UInt8]] {
    try await hashingLock.holding { cachedOrHashed(blocks, in: items) }
  }

  private func cachedOrHashed(_ blocks: [Range<Int64>], in items: OutgoingItems) -> [[UInt8]] {
    var digests: [[UInt8]?] = cache.withLock { cache in blocks.map { cache[$0] } }
    let missing: [Int] = blocks.indices.filter { digests[$0] == nil }
    guard let fresh = try? Self.hash(missing.map { blocks[$0] }, in: items) else { return [] }
    cache.withLock { cache in
      if cache.recent.count >= Self.generation { cache.older = exchange(&cache.recent, with: [:]) }
      for (index, digest) in zip(missing, fresh) {
        cache.recent[blocks[index]] = digest
        digests[index] = digest
      }
    }
    return digests.compactMap { $0 }
  }

  /// Reads and hashes `blocks`. If any item that they belong to has failed, it returns nil, or throws if they
  /// all belong to that item.
  private static func hash(_ blocks: [Range<Int64>], in items: OutgoingItems) throws -> [[UInt8]]? {
    guard let first = blocks.first, let last = blocks.last else { return [] }
    var reader = ItemReader(items, within: first.lowerBound..<last.upperBound)
    let scratch = Buffer(capacity: RelayLimits.blockBytes)
    let digests: [[UInt8]] = try blocks.map { block in
      try scratch.withPrefix(block.count) { bytes in
        try reader.read(into: bytes, at: block.lowerBound)
        return sha256(of: UnsafeRawBufferPointer(bytes))
      }
    }
    try reader.checkUnchanged()
    // A failed item reads as zeros, and the digests of those zeros must not be cached for other receivers.
    return reader.numbers.allSatisfy { items.failure(of: $0) == nil } ? digests : nil
  }
}
