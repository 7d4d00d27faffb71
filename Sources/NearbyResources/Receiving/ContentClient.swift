import Nearby
import NearbyPlatform
import NearbyWire

/// Asks for content, hands on only what was asked for, and keeps both sides' progress.
final class ContentClient {
  private let offer: OfferConversation
  private let transfer: Transfer
  private let report: ArrivalListener
  private let sources: SourcePool
  private var reportedAt: ContinuousClock.Instant?
  /// The items being fetched, and how much of them the receiver holds or needs no copy of.
  private var group: [Int] = []
  private var groupBytes: Int64 = 0

  init(_ offer: OfferConversation, transfer: Transfer, report: @escaping ArrivalListener = { _ in }) {
    self.offer = offer
    self.transfer = transfer
    self.report = report
    sources = SourcePool(offer, transfer: transfer)
  }

  func begin(_ group: [Int]) {
    self.group = group
    groupBytes = 0
  }

  /// Counts the group as done, whatever became of it, unless the attempt ends with its failure.
  func endGroup() async {
    group = []
    if !offer.queue.isAbandoned { await reportProgress() }
  }

  /// The first call tells the sender that its offer is accepted.
  func advance(by bytes: Int64) async throws {
    groupBytes += bytes
    if let reportedAt, .now - reportedAt < EngineLimits.progressInterval { return }
    await reportProgress()
    try Task.checkCancellation()
  }

  /// All of a stream. What has been read of it cannot be asked for again, so it stays on one link.
  func fetchStream(_ consume: (Chunk) async throws -> Void) async throws {
    try checkWanted()
    _ = try await sources.inquire {
      ContentRequest(.bytes, [])
    } consume: { event in
      guard case .content(let chunk) = event else { throw AnswerReader.unexpected }
      guard offer.header.kind != .text || chunk.range.upperBound <= ResourceLimits.textBytes else {
        throw WireError("a text is longer than \(ResourceLimits.textBytes) bytes")
      }
      try await consume(chunk)
      try await advance(by: Int64(chunk.range.count))
    }
    try checkWanted()
  }

  /// `consume` gets the content in order, whichever sources bring it.
  func fetchBytes(_ ranges: [Range<Int64>], _ consume: (Chunk) async throws -> Void) async throws {
    guard !ranges.isEmpty else { return }
    try checkWanted()
    if offer.manifest.totalBytes >= EngineLimits.smallestSpread { offer.channel.links.spread() }
    let unvouched: [Range<Int64>] = try await sources.fetch(ranges, answerEnded: excuse) { chunk in
      try await consume(chunk)
      try await advance(by: Int64(chunk.range.count))
    }
    try await check(unvouched)
  }

  func fetchDigests(_ ranges: [Range<Int64>], _ consume: (Manifest.Piece, UInt128) throws -> Void)
    async throws
  {
    for batch in ranges.batches(of: ResourceLimits.rangesPerRequest) {
      var blocks: some IteratorProtocol<Manifest.Piece> = offer.manifest.blocks(in: batch).makeIterator()
      try await describe(batch, as: .digests) { message, ledger in
        guard case .digests(let digests) = message else { throw AnswerReader.unexpected }
        for digest in digests {
          guard let block = blocks.next() else { throw AnswerReader.unexpected }
          try ledger.take(block.range.count)
          try consume(block, digest)
        }
      }
    }
  }

  /// `prepare` runs once, while the sender is already working on the answer.
  func fetchChunks(
    _ ranges: [Range<Int64>], bits: Int, prepare: () throws -> Void,
    _ consume: (Range<Int64>, ChunkDescription) async throws -> Void
  ) async throws {
    let boundary = ChunkBoundary(bits: bits)
    for (number, batch) in ranges.batches(of: ResourceLimits.rangesPerRequest).enumerated() {
      try await describe(batch, as: .chunks(bits: bits)) {
        if number == 0 { try prepare() }
      } read: { message, ledger in
        guard case .chunks(let chunks) = message else { throw AnswerReader.unexpected }
        for chunk in chunks {
          guard chunk.length <= boundary.maximum else { throw AnswerReader.unexpected }
          try await consume(try ledger.take(chunk.length), chunk)
        }
      }
    }
  }

  /// Has the sender describe `ranges`. `read` enters in the ledger what each page covers.
  private func describe(
    _ ranges: [Range<Int64>], as form: ContentRequest.Form, prepare: () throws -> Void = {},
    read: (ResourceMessage, inout RequestLedger) async throws -> Void
  ) async throws {
    try checkWanted()
    if ranges.totalLength >= EngineLimits.smallestSpread { offer.channel.links.spread() }
    var ledger = RequestLedger(ranges)
    func rest() -> ContentRequest? { ledger.owed.isEmpty ? nil : ContentRequest(form, ledger.owed) }
    let isVouched: Bool = try await sources.inquire(rest, prepare: prepare) { event in
      guard case .page(let message) = event else { throw AnswerReader.unexpected }
      try await read(message, &ledger)
    }
    _ = try excuse(ledger.owed)
    if !isVouched { try await check(ranges) }
  }

  /// Has the sender vouch for content whose own `done` will never come. An item that failed there reads as
  /// zeros, and the `drop` that said so may have been lost with that.
  private func check(_ ranges: [Range<Int64>]) async throws {
    for batch in ranges.batches(of: ResourceLimits.rangesPerRequest) {
      _ = try await sources.inquire {
        ContentRequest(.check, batch)
      } consume: { _ in
        throw AnswerReader.unexpected
      }
      try checkWanted()
    }
  }

  private func reportProgress() async {
    reportedAt = .now
    let missing: Int64 =
      group.isEmpty ? 0 : group.reduce(-groupBytes) { $0 + Int64(offer.items[$1].content.count) }
    let held: Int64 = offer.totalBytes.map { max($0 - offer.queue.waitingBytes - missing, 0) } ?? groupBytes
    transfer.report(bytes: held, of: offer.totalBytes)
    await offer.tell(.progress(held))
    guard let (number, bytes) = itemInFlight else { return }
    await report([.progress(offer.items[number].id, bytes: bytes)])
    await offer.tell(.itemProgress(item: number, bytes))
  }

  /// A group's items come one after another.
  private var itemInFlight: (number: Int, bytes: Int64)? {
    var rest: Int64 = max(groupBytes, 0)
    for number in group {
      let size = Int64(offer.items[number].content.count)
      if rest < size || number == group.last { return (number, rest) }
      rest -= size
    }
    return nil
  }

  private func checkWanted() throws {
    guard group.allSatisfy(offer.queue.isDropped), let failure = group.first.flatMap(offer.queue.failure)
    else { return }
    throw Abandoned(failure: failure)
  }

  /// An answer may leave out only content of one item, which has been given up. Returns all of that item's.
  private func excuse(_ leftOut: [Range<Int64>]) throws -> Range<Int64>? {
    try checkWanted()
    guard let first = leftOut.first, let last = leftOut.last else { return nil }
    for number in group where offer.queue.isDropped(number) {
      let content: Range<Int64> = offer.items[number].content
      if content.contains(first.lowerBound), last.upperBound <= content.upperBound { return content }
    }
    throw WireError("an answer ended before all that was requested")
  }
}
