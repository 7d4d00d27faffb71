/// The bounds of relaying. Both sides enforce them, so they are part of the format.
package enum RelayLimits {
  /// The most that one digest covers. A receiver passes nothing on before it has checked all of a block.
  package static let blockBytes: Int = ResourceLimits.chunkBytes
  package static let blocksPerRequest: Int = 64
  /// Requests for digests that a receiver may have unanswered.
  package static let digestRequests: Int = 1024
}

extension Range<Int64> {
  /// The range, cut at every multiple of the block size, so that all receivers ask for the same digests.
  package var relayBlocks: [Range<Int64>] {
    let size = Int64(RelayLimits.blockBytes)
    return stride(from: lowerBound - lowerBound % size, to: upperBound, by: RelayLimits.blockBytes).map {
      clamped(to: $0..<$0 + size)
    }
  }
}
