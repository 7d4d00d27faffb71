import Nearby
import NearbyPlatform
import NearbyWire

/// One of a transfer's channels to its peer. Each channel has its own connection, and carries its own
/// requests and answers.
///
/// A `LinkSet` owns the channels between a sender and a receiver. Two fellow receivers use a single channel
/// without a set.
final class LinkChannel: Sendable {
  /// The error for reading from a link that has ended while the transfer continues on other links.
  struct Lost: Error {}

  /// The order in which the link joined the transfer. The channel that carried the offer is number 0.
  let number: Int
  let records: any RecordChannel
  let carrier: Carrier
  /// Whether this channel is an extra connection between the same two IP addresses as the channel that
  /// carried the offer. Such connections are opened on a link that loses packets.
  let isFurther: Bool
  /// The content requests that have arrived on this channel and wait for their answers.
  let requests = RequestQueue()
  /// The queue of numbered messages to write to this link. Each link has its own queue, so that a dead link
  /// delays no other link.
  let outbox = TaskQueue(width: 1, depth: EngineLimits.unsentMessages)

  init(_ records: any RecordChannel, number: Int, peer: Peer, isFurther: Bool = false) {
    self.number = number
    self.records = records
    self.isFurther = isFurther
    carrier = Carrier(device: peer, path: records.path)
  }

  func send(_ message: ResourceMessage) async throws {
    try await records.write(Buffer(copying: message.bytes))
  }

  func close() {
    records.close()
    requests.close()
  }
}
