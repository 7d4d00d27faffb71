import NearbyPlatform
import NearbyWire

/// A two-way channel to one peer that keeps record boundaries. The transfer engine sends all its messages
/// over such channels. A record has 1 to `Buffer.pooledCapacity` bytes.
///
/// `read` and `write` throw `CancellationError` when their task is cancelled, and `.connectionLost` when the
/// connection breaks or the peer leaves.
package protocol RecordChannel: Sendable {
  /// Queues `record` without copying it. Waits while the channel lacks credit or has about two large records
  /// queued. Throws `.closed` once either side has closed the channel. Several tasks may write at once.
  func write(_ record: Buffer) async throws

  /// Returns the next record, or nil after either side has closed the channel. Records that arrived before
  /// the peer's close or a lost connection are still delivered.
  func read() async throws -> Buffer?

  /// Whether `read` would return or throw without waiting.
  var isReadable: Bool { get }

  /// Makes the channel ring `bell` whenever it becomes readable.
  func ring(_ bell: Bell)

  /// Closes both directions. Queued records are still sent, incoming records are discarded, and a write that
  /// the peer is waiting in throws.
  func close()

  /// The total time for which the connection's socket was full. Waiting for credit does not count.
  var congestedTime: Duration { get }

  /// The IP addresses at the two ends of the channel's connection, or nil if the connection is closed or is
  /// not on an IP network.
  var path: ChannelPath? { get }

  /// The address and port at which this node can dial the peer, or nil if the peer does not listen or is not
  /// connected over an IP network.
  var peerEndpoint: Endpoint? { get }

  /// Returns those of the peer's `endpoints` that this node may dial. Loopback and all-zero addresses are
  /// removed unless the peer is connected over loopback.
  func permitted(_ endpoints: [Endpoint]) -> [Endpoint]

  /// Returns a new set of side channels for this channel's session, or nil if the channel crosses no network.
  func makeSideChannels() -> SideChannels?

  /// Returns a finder of further links to the peer, or nil if there can be none, as over loopback.
  func makeLinkFinder() -> LinkFinder?

  /// Closes the channel's connection soon, unless the peer sends something on it.
  ///
  /// Call this just before `close`, which the peer must answer, when a transfer used several links and this
  /// link may have died unnoticed. The heartbeat would take longer to notice, and meanwhile new data would be
  /// sent into the dead connection and a stopping node would wait for it.
  func closeConnectionIfSilent()
}

/// The defaults for a channel that crosses no network.
extension RecordChannel {
  package var path: ChannelPath? { nil }
  package var peerEndpoint: Endpoint? { nil }
  package func permitted(_ endpoints: [Endpoint]) -> [Endpoint] { [] }
  package func makeSideChannels() -> SideChannels? { nil }
  package func makeLinkFinder() -> LinkFinder? { nil }
  package func closeConnectionIfSilent() {}
}
