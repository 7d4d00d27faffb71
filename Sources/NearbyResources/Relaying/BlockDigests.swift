import NearbyPlatform
import NearbyWire

/// The SHA-256 of blocks of one content, so that the sender reads and hashes each once for all its receivers.
final class BlockDigests: Sendable {
  private struct Cache {
    var recent: [Range<Int64>: [UInt8]] = [:]
    var older: [Range<Int64>: [UInt8]] = [:]

    subscript(block: Range<Int64>) -> [UInt8]? { recent[block] ?? older[block] }
  }

  /// Each half of the cache covers a gigabyte. A receiver further behind has its blocks hashed again.
  private static let generation: Int = 4096

  private let cache = Locked<Cache>(Cache())
  /// Receivers ask for the same blocks at nearly the same time, so they take turns.
  private let turn = TaskLock()

  /// Empty if the source cannot be vouched for. Asking the sender for the bytes then tells why. It blocks.
  func digests(of blocks: [Range<Int64>], in items: OutgoingItems) async throws -> [[UInt8]] {
    try await turn.holding { cachedOrHashed(blocks, in: items) }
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
    // An item that has failed reads as zeros, which other receivers must not be told.
    return reader.numbers.allSatisfy { items.failure(of: $0) == nil } ? digests : nil
  }
}
