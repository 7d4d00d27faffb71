/// The limits of relaying content between receivers. Both sides enforce them, so changing one changes the
/// protocol.
package enum RelayLimits {
  /// The most bytes that one digest covers. A receiver relays a block only after verifying all of it.
  package static let blockBytes: Int = ResourceLimits.chunkBytes
  package static let blocksPerRequest: Int = 64
  /// The most digest requests that a receiver may have unanswered.
  package static let digestRequests: Int = 1024
}

extension Range<Int64> {
  /// The range, cut at every multiple of `RelayLimits.blockBytes`, so that all receivers request the same
  /// digests.
  package var relayBlocks: [Range<Int64>] {
    let size = Int64(RelayLimits.blockBytes)
    return stride(from: lowerBound - lowerBound % size, to: upperBound, by: RelayLimits.blockBytes).map {
      clamped(to: $0..<$0 + size)
    }
  }
}
