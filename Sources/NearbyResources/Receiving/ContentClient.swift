import Nearby
import NearbyPlatform
import NearbyWire

/// Requests bytes, digests and chunk descriptions for an accepted offer, and reports progress to both sides.
///
/// Only the task that fetches may use it. It passes on only what was requested. Its fetch methods throw
/// `AllItemsFailed` once every item of the current group has failed.
final class ContentClient {
  private let offer: OfferConversation
  private let transfer: Transfer
  private let report: ArrivalListener
  private let sources: SourcePool
  private var reportedAt: ContinuousClock.Instant?
  /// The numbers of the items that are being fetched.
  private var group: [Int] = []
  /// The number of bytes of the current group that the receiver has, or does not need.
  private var groupBytes: Int64 = 0

  init(_ offer: OfferConversation, transfer: Transfer, report: @escaping ArrivalListener = { _ in }) {
    self.offer = offer
    self.transfer = transfer
    self.report = report
    sources = SourcePool(offer, transfer: transfer)
  }

  /// Starts counting progress for a new group of items.
  func begin(_ group: [Int]) {
    self.group = group
    groupBytes = 0
  }

  /// Reports progress that counts the whole current group as done, even if it failed. Nothing is reported if
  /// no item of the offer is left to deliver.
  func endGroup() async {
    group = []
    if !offer.queue.haveAllFailed { await reportProgress() }
  }

  /// Adds `bytes`, which may be negative, to the progress, and reports the progress at a limited rate. The
  /// first report tells the sender that its offer is accepted.
  func advance(by bytes: Int64) async throws {
    groupBytes += bytes
    if let reportedAt, .now - reportedAt < EngineLimits.progressInterval { return }
    await reportProgress()
    try Task.checkCancellation()
  }

  /// Passes all of a stream or text to `consume`. A stream cannot be requested twice, so it uses only one
  /// link.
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

  /// Fetches `ranges` from all available sources, and passes the content to `consume` in order.
  func fetchBytes(_ ranges: [Range<Int64>], _ consume: (Chunk) async throws -> Void) async throws {
    guard !ranges.isEmpty else { return }
    try checkWanted()
    if offer.manifest.totalBytes >= EngineLimits.smallestMultiLinkTransfer {
      offer.channel.links.findMoreLinks()
    }
    let unconfirmed: [Range<Int64>] = try await sources.fetch(ranges, answerEnded: checkOmitted) { chunk in
      try await consume(chunk)
      try await advance(by: Int64(chunk.range.count))
    }
    try await requestConfirmation(of: unconfirmed)
  }

  /// Requests the sender's digest of each block in `ranges`, and passes each block and its digest to
  /// `consume`.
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

  /// Requests descriptions of the content-defined chunks of `ranges`, and passes each to `consume`. `prepare`
  /// runs once, while the sender is already working on the answer.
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

  /// Requests digests or chunk descriptions of `ranges`. `read` is called for each message of the answer, and
  /// must record in the ledger how much content the message covers.
  private func describe(
    _ ranges: [Range<Int64>], as form: ContentRequest.Form, prepare: () throws -> Void = {},
    read: (ResourceMessage, inout RequestLedger) async throws -> Void
  ) async throws {
    try checkWanted()
    if ranges.totalLength >= EngineLimits.smallestMultiLinkTransfer { offer.channel.links.findMoreLinks() }
    var ledger = RequestLedger(ranges)
    func rest() -> ContentRequest? { ledger.owed.isEmpty ? nil : ContentRequest(form, ledger.owed) }
    let isConfirmed: Bool = try await sources.inquire(rest, prepare: prepare) { event in
      guard case .page(let message) = event else { throw AnswerReader.unexpected }
      try await read(message, &ledger)
    }
    _ = try checkOmitted(ledger.owed)
    if !isConfirmed { try await requestConfirmation(of: ranges) }
  }

  /// Asks the sender to confirm that the files behind `ranges` are unchanged. It is needed for content whose
  /// answer never ended with `done`: a failed item is sent as zeros, and the `drop` message that reports the
  /// failure may have been lost along with the `done`.
  private func requestConfirmation(of ranges: [Range<Int64>]) async throws {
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
    let groupSize: Int64 = group.reduce(0) { sum, number in sum + Int64(offer.items[number].content.count) }
    let missing: Int64 = group.isEmpty ? 0 : groupSize - groupBytes
    let held: Int64 =
      if let total = offer.totalBytes {
        max(total - offer.queue.waitingBytes - missing, 0)
      } else {
        groupBytes
      }
    transfer.report(bytes: held, of: offer.totalBytes)
    await offer.send(.progress(held))
    guard let (number, bytes) = itemInFlight else { return }
    await report([.progress(offer.items[number].id, bytes: bytes)])
    await offer.send(.itemProgress(item: number, bytes))
  }

  /// The item that is currently arriving, and how many of its bytes are done. A group's items arrive in
  /// order, so both follow from `groupBytes`.
  private var itemInFlight: (number: Int, bytes: Int64)? {
    var rest: Int64 = max(groupBytes, 0)
    for number in group {
      let size = Int64(offer.items[number].content.count)
      if rest < size || number == group.last { return (number, rest) }
      rest -= size
    }
    return nil
  }

  /// Throws `AllItemsFailed` if every item of the current group has failed.
  private func checkWanted() throws {
    guard group.allSatisfy(offer.queue.hasFailed), let failure = group.first.flatMap(offer.queue.failure)
    else { return }
    throw AllItemsFailed(failure: failure)
  }

  /// Returns the whole content range of the failed item to which the ranges that an answer omitted belong, or
  /// nil if nothing was omitted. Throws if they do not all belong to one failed item.
  private func checkOmitted(_ leftOut: [Range<Int64>]) throws -> Range<Int64>? {
    try checkWanted()
    guard let first = leftOut.first, let last = leftOut.last else { return nil }
    for number in group where offer.queue.hasFailed(number) {
      let content: Range<Int64> = offer.items[number].content
      if content.contains(first.lowerBound), last.upperBound <= content.upperBound { return content }
    }
    throw WireError("an answer ended before all that was requested")
  }
}
