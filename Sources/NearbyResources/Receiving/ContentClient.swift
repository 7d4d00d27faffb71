import Nearby
import NearbyPlatform
import NearbyWire

/// Asks the sender for content, hands on only what was asked for, and keeps both sides' progress.
final class ContentClient {
  /// Every item of the group has been given up, so there is nothing more to ask for.
  struct Abandoned: Error {
    /// That of the first.
    let failure: TransferFailure
  }

  private let offer: OfferConversation
  private let transfer: Transfer
  private let report: ItemListener<Arrival>
  private let decoder: ChunkDecoder = ChunkDecoder()
  private var reportedAt: ContinuousClock.Instant?
  private var isAnswerDue: Bool = false
  /// The items being fetched, and how much of them the receiver holds or needs no copy of.
  private var group: [Int] = []
  private var groupBytes: Int64 = 0

  init(_ offer: OfferConversation, transfer: Transfer, report: @escaping ItemListener<Arrival> = { _ in }) {
    self.offer = offer
    self.transfer = transfer
    self.report = report
  }

  func begin(_ group: [Int]) { (self.group, groupBytes) = (group, 0) }

  /// Counts the group as done, whatever became of it.
  func endGroup() async throws {
    group = []
    try await reportProgress()
  }

  /// The first call tells the sender that its offer is accepted.
  func advance(by bytes: Int64) async throws {
    groupBytes += bytes
    if let reportedAt, .now - reportedAt < EngineLimits.progressInterval { return }
    try await reportProgress()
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
    for batch in ranges.batches(of: ResourceLimits.rangesPerRequest) { try await fetchBatch(batch, consume) }
  }

  func fetchDigests(_ ranges: [Range<Int64>], _ consume: (Manifest.Piece, UInt128) throws -> Void)
    async throws
  {
    for batch in ranges.batches(of: ResourceLimits.rangesPerRequest) {
      var blocks: some IteratorProtocol<Manifest.Piece> = offer.manifest.blocks(in: batch).makeIterator()
      try await ask(.digests, batch)
      try await readAnswer { message, _ in
        guard case .digests(let digests) = message else { throw Self.unexpected }
        for digest in digests {
          guard let block = blocks.next() else { throw Self.unexpected }
          try consume(block, digest)
        }
      }
      try checkAnswer(to: batch, isComplete: blocks.next() == nil)
    }
  }

  /// `prepare` runs once, while the sender is already working on the answer.
  func fetchChunks(
    _ ranges: [Range<Int64>], bits: Int, prepare: () throws -> Void,
    _ consume: (Range<Int64>, ChunkDescription) async throws -> Void
  ) async throws {
    let boundary: ChunkBoundary = ChunkBoundary(bits: bits)
    for (number, batch) in ranges.batches(of: ResourceLimits.rangesPerRequest).enumerated() {
      var ledger: RequestLedger = RequestLedger(batch)
      try await ask(.chunks(bits: bits), batch)
      if number == 0 { try prepare() }
      try await readAnswer { message, _ in
        guard case .chunks(let chunks) = message else { throw Self.unexpected }
        for chunk in chunks {
          guard chunk.length <= boundary.maximum else { throw Self.unexpected }
          try await consume(try ledger.take(chunk.length), chunk)
        }
      }
      try checkAnswer(to: batch, isComplete: (try? ledger.checkSettled()) != nil)
    }
  }

  /// Reads past what is still on its way for a request that was given up.
  func skipRestOfAnswer() async throws {
    while isAnswerDue {
      // Later chunks may refer back to these.
      if case (.data(let header), let record)? = try await nextOfAnswer() {
        _ = try decoder.decode(header, record)
      }
    }
  }

  private static let unexpected: WireError = WireError("content arrived that was not requested")

  private func fetchBatch(_ ranges: [Range<Int64>], _ consume: (Chunk) async throws -> Void) async throws {
    var ledger: RequestLedger = RequestLedger(ranges)
    try await ask(.bytes, ranges)
    try await readAnswer { message, record in
      guard case .data(let header) = message else { throw Self.unexpected }
      try ledger.take(header.length, at: header.offset)
      try await consume(try decoder.decode(header, record))
      try await advance(by: Int64(header.length))
    }
    try checkAnswer(to: ranges, isComplete: (try? ledger.checkSettled()) != nil)
  }

  private func readAnswer(_ handle: (ResourceMessage, Buffer) async throws -> Void) async throws {
    while let (message, record) = try await nextOfAnswer() { try await handle(message, record) }
    try checkWanted()
  }

  private func nextOfAnswer() async throws -> (ResourceMessage, Buffer)? {
    try await transfer.waitWhilePaused()
    let (message, record): (ResourceMessage, Buffer) = try await offer.receive()
    guard case .done = message else { return (message, record) }
    isAnswerDue = false
    return nil
  }

  /// If the channel refuses, the next read says why, after yielding the content that had already arrived.
  private func send(_ message: ResourceMessage) async throws {
    do { try await offer.channel.send(message) } catch is NearbyError {}
  }

  private func reportProgress() async throws {
    reportedAt = .now
    let missing: Int64 =
      group.isEmpty ? 0 : group.reduce(-groupBytes) { $0 + Int64(offer.items[$1].content.count) }
    let held: Int64 = offer.totalBytes.map { max($0 - offer.queue.waitingBytes - missing, 0) } ?? groupBytes
    transfer.report(bytes: held, of: offer.totalBytes)
    try await send(.progress(held))
    guard let (number, bytes) = itemInFlight else { return }
    report([.progress(offer.items[number].id, bytes: bytes)])
    if offer.isShared { try await send(.itemProgress(item: number, bytes)) }
  }

  /// A group's items come one after another.
  private var itemInFlight: (number: Int, bytes: Int64)? {
    var rest: Int64 = max(groupBytes, 0)
    for number in group {
      let size: Int64 = Int64(offer.items[number].content.count)
      if rest < size || number == group.last { return (number, rest) }
      rest -= size
    }
    return nil
  }

  private func ask(_ form: ContentRequest.Form, _ ranges: [Range<Int64>]) async throws {
    try checkWanted()
    isAnswerDue = true
    try await send(.request(ContentRequest(form, ranges)))
  }

  private func checkWanted() throws {
    guard group.allSatisfy(offer.queue.isDropped), let failure = group.first.flatMap(offer.queue.failure)
    else { return }
    throw Abandoned(failure: failure)
  }

  /// An answer may end early only if it was for one item, and that has been given up.
  private func checkAnswer(to ranges: [Range<Int64>], isComplete: Bool) throws {
    guard !isComplete, let first = ranges.first, let last = ranges.last else { return }
    let isExcused: Bool = group.contains { number in
      let content: Range<Int64> = offer.items[number].content
      return content.contains(first.lowerBound) && last.upperBound <= content.upperBound
        && offer.queue.isDropped(number)
    }
    guard isExcused else { throw WireError("an answer ended before all that was requested") }
  }
}
