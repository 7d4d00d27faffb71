import Nearby
import NearbyPlatform
import NearbyWire

/// Asks the sender for content, hands on only what was asked for, and keeps both sides' progress.
final class ContentClient {
  private let offer: OfferConversation
  private let transfer: Transfer
  private let decoder: ChunkDecoder = ChunkDecoder()
  private var reportedAt: ContinuousClock.Instant?
  /// The content that the receiver holds or needs no copy of.
  private(set) var heldBytes: Int64 = 0

  init(_ offer: OfferConversation, transfer: Transfer) {
    self.offer = offer
    self.transfer = transfer
  }

  /// The first call tells the sender that its offer is accepted.
  func advance(by bytes: Int64) async throws {
    heldBytes += bytes
    if let reportedAt, .now - reportedAt < EngineLimits.progressInterval { return }
    try await reportProgress()
  }

  func reportProgress() async throws {
    reportedAt = .now
    transfer.report(bytes: heldBytes, of: offer.totalBytes)
    try await send(.progress(heldBytes))
  }

  /// All of a stream.
  func fetchStream(_ consume: (Chunk) async throws -> Void) async throws {
    try await fetchBatch([]) { chunk in
      guard offer.header.kind != .text || chunk.range.upperBound <= ResourceLimits.textBytes else {
        throw WireError("a text is longer than \(ResourceLimits.textBytes) bytes")
      }
      try await consume(chunk)
    }
  }

  func fetchBytes(_ ranges: [Range<Int64>], _ consume: (Chunk) async throws -> Void) async throws {
    for batch in Self.batches(ranges) { try await fetchBatch(batch, consume) }
  }

  func fetchDigests(_ ranges: [Range<Int64>], _ consume: (Manifest.Piece, UInt128) throws -> Void)
    async throws
  {
    for batch in Self.batches(ranges) {
      var blocks: some IteratorProtocol<Manifest.Piece> = offer.manifest.blocks(in: batch).makeIterator()
      try await send(.request(ContentRequest(.digests, batch)))
      try await readAnswer { message, _ in
        guard case .digests(let digests) = message else { throw Self.unexpected }
        for digest in digests {
          guard let block = blocks.next() else { throw Self.unexpected }
          try consume(block, digest)
        }
      }
      guard blocks.next() == nil else { throw WireError("an answer ended before all that was requested") }
    }
  }

  /// `prepare` runs once, while the sender is already working on the answer.
  func fetchChunks(
    _ ranges: [Range<Int64>], bits: Int, prepare: () throws -> Void,
    _ consume: (Range<Int64>, ChunkDescription) async throws -> Void
  ) async throws {
    let boundary: ChunkBoundary = ChunkBoundary(bits: bits)
    for (number, batch) in Self.batches(ranges).enumerated() {
      var ledger: RequestLedger = RequestLedger(batch)
      try await send(.request(ContentRequest(.chunks(bits: bits), batch)))
      if number == 0 { try prepare() }
      try await readAnswer { message, _ in
        guard case .chunks(let chunks) = message else { throw Self.unexpected }
        for chunk in chunks {
          guard chunk.length <= boundary.maximum else { throw Self.unexpected }
          try await consume(try ledger.take(chunk.length), chunk)
        }
      }
      try ledger.checkSettled()
    }
  }

  private static let unexpected: WireError = WireError("content arrived that was not requested")

  private func fetchBatch(_ ranges: [Range<Int64>], _ consume: (Chunk) async throws -> Void) async throws {
    var ledger: RequestLedger = RequestLedger(ranges)
    try await send(.request(ContentRequest(.bytes, ranges)))
    try await readAnswer { message, record in
      guard case .data(let header) = message else { throw Self.unexpected }
      try ledger.take(header.length, at: header.offset)
      try await consume(try decoder.decode(header, record))
      try await advance(by: Int64(header.length))
    }
    try ledger.checkSettled()
  }

  private func readAnswer(_ handle: (ResourceMessage, Buffer) async throws -> Void) async throws {
    while true {
      try await transfer.waitWhilePaused()
      let (message, record): (ResourceMessage, Buffer) = try await offer.channel.receive()
      if case .done = message { return }
      try await handle(message, record)
    }
  }

  /// If the channel refuses, the next read says why, after yielding the content that had already arrived.
  private func send(_ message: ResourceMessage) async throws {
    do { try await offer.channel.send(message) } catch is NearbyError {}
  }

  private static func batches(_ ranges: [Range<Int64>]) -> [[Range<Int64>]] {
    stride(from: 0, to: ranges.count, by: ResourceLimits.rangesPerRequest).map {
      Array(ranges[$0...].prefix(ResourceLimits.rangesPerRequest))
    }
  }
}
