import Nearby
import NearbyPlatform
import NearbyWire

/// Serves one fellow receiver's requests for bytes from this receiver's `RelayStock`, as the bytes are
/// staged.
///
/// `RelayParticipant` runs one server for each fellow that the sender tells it to serve. Any request other
/// than for blocks of the offered content ends the exchange.
struct FellowServer: Sendable {
  let link: LinkChannel
  let stock: RelayStock
  let totalBytes: Int64
  let options: SendOptions
  let transfer: Transfer

  /// Serves the fellow until it closes the channel, or requests content that this receiver will not have.
  /// Throws if the fellow breaks the protocol or the connection fails.
  func run() async throws {
    do {
      try await race(listen) { try await onBlockingThreads(answer) }
    } catch RelayFault.lacking {
      try await link.send(.abort(.interrupted, reason: "it does not hold that"))
    }
  }

  /// Queues the fellow's requests, and records each `done` with which the fellow confirms an answer.
  @Sendable private func listen() async throws {
    var unconfirmed: [[Range<Int64>]] = []
    while let record = try await link.records.read() {
      switch try record.withBytes({ try ResourceMessage($0) }) {
      case .request(let request)
      where isAllowed(request) && unconfirmed.count < ResourceLimits.pipelinedRequests:
        unconfirmed.append(request.ranges)
        try link.requests.add(request)
      case .done where !unconfirmed.isEmpty: stock.noteTaken(unconfirmed.removeFirst())
      case .ignored: break
      default: throw WireError("a fellow receiver asked for more than its grant allows")
      }
    }
  }

  private func isAllowed(_ request: ContentRequest) -> Bool {
    request.form == .bytes
      && request.ranges.allSatisfy { $0.count <= RelayLimits.blockBytes && $0.upperBound <= totalBytes }
  }

  /// Answers the queued requests in order, and waits for each block until it is staged.
  @Sendable private func answer() async throws {
    let carrier = Carrier(device: link.carrier.device, path: link.carrier.path, isOnward: true)
    var kept: ChunkEncoder?
    while let request = try await link.requests.next() {
      let encoder: ChunkEncoder =
        kept ?? ChunkEncoder(link.records, options: options, peerAcceptsZstd: request.acceptsZstd)
      kept = encoder
      for block in request.ranges {
        if !stock.holds(block) {
          try await encoder.flush()
          try await stock.waitUntilHeld(block)
        }
        try await transfer.waitWhilePaused()
        try await encoder.send(block) { try stock.read(block, into: $0) }
        transfer.carriers.note(block.count, carriedBy: carrier)
      }
      try await encoder.flush()
      link.requests.endAnswer()
      try await link.send(.done)
    }
  }
}
