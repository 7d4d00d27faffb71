import NearbyPlatform

/// A two-way channel to one peer that keeps record boundaries. A record is 1...`Buffer.pooledCapacity` bytes.
///
/// `read` and `write` throw `CancellationError` when their task is cancelled, and `.connectionLost` when the
/// link breaks or the peer leaves.
package protocol RecordChannel: Sendable {
  /// Takes the buffer uncopied. Suspends for credit and while about two large records are queued. Throws
  /// `.closed` once either side has closed the channel. Several tasks may call it at once.
  func write(_ record: Buffer) async throws

  /// Nil after the peer closed. Records that arrived before a close or a lost link are still delivered.
  func read() async throws -> Buffer?

  /// Queued records still go out, later incoming ones are dropped, and the peer's waiting write throws.
  func close()

  /// The total time this connection's socket refused bytes, which excludes time spent waiting for credit.
  var congestedTime: Duration { get }
}
