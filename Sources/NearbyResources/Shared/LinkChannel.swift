import Nearby
import NearbyPlatform
import NearbyWire

/// One of a transfer's channels to its peer. Each crosses another link, and has its own requests and answers.
final class LinkChannel: Sendable {
  /// Thrown for a link that has ended while others carry on.
  struct Lost: Error {}

  /// 0 for the channel that the offer came on, and rising from there.
  let number: Int
  let records: any RecordChannel
  let carrier: Carrier
  /// What a sender has been asked on it.
  let requests = RequestQueue()
  /// Numbered messages wait here, so that a dead link holds up no other.
  let outbox = TaskQueue(width: 1, depth: EngineLimits.unsentMessages)

  init(_ records: any RecordChannel, number: Int, peer: Peer) {
    self.number = number
    self.records = records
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
