import NearbyPlatform
import NearbyWire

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

  /// Whether `read` would end at once.
  var isReadable: Bool { get }

  /// Has `bell` rung whenever the channel becomes readable.
  func ring(_ bell: Bell)

  /// Queued records still go out, later incoming ones are dropped, and the peer's waiting write throws.
  func close()

  /// The total time this connection's socket refused bytes, which excludes time spent waiting for credit.
  var congestedTime: Duration { get }

  /// Nil once the connection is gone.
  var path: ChannelPath? { get }

  /// Where the peer listens, as seen from here. Nil if it does not.
  var peerEndpoint: Endpoint? { get }

  /// Those of the endpoints that the peer has named which it has any business pointing at.
  func permitted(_ endpoints: [Endpoint]) -> [Endpoint]

  /// Nil if the channel crosses no network.
  func makeSideChannels() -> SideChannels?

  /// Nil if there can be no other link to the peer.
  func makeLinkFinder() -> LinkFinder?

  /// Call just before `close`, which the peer must answer, when other links have worked where this may not have. A
  /// connection that stays silent is then given up sooner than its heartbeat would have it, so that nothing else is
  /// sent into it and no parting waits for it.
  func dropConnectionIfSilent()
}

/// What holds for a channel that crosses no network.
extension RecordChannel {
  package var path: ChannelPath? { nil }
  package var peerEndpoint: Endpoint? { nil }
  package func permitted(_ endpoints: [Endpoint]) -> [Endpoint] { [] }
  package func makeSideChannels() -> SideChannels? { nil }
  package func makeLinkFinder() -> LinkFinder? { nil }
  package func dropConnectionIfSilent() {}
}
