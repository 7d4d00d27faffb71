import Nearby
import NearbyPlatform
import NearbyWire

/// Answers one fellow's requests for bytes, as they are staged. It knows no other request.
struct FellowServer: Sendable {
  let link: LinkChannel
  let stock: RelayStock
  let totalBytes: Int64
  let options: SendOptions
  let transfer: Transfer

  /// Returns when the fellow leaves. Throws if it is sent away.
  func run() async throws {
    do {
      try await race(listen) { try await onBlockingThreads(answer) }
    } catch RelayFault.lacking {
      try await link.send(.abort(.interrupted, reason: "it does not hold that"))
    }
  }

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
