import Nearby
import NearbyPlatform
import NearbyWire

/// A `ContentSource` that requests content from another receiver of the same send. `RelayParticipant` adds it
/// to the transfer.
///
/// The fellow is not trusted: a block is passed on only after its SHA-256 digest equals the digest from the
/// sender.
final class FellowSource: ContentSource {
  /// The blocks that the fellow has yet to send for one request.
  private struct Answer {
    /// The blocks in batches, each with the slot that receives the sender's digests for that batch.
    var batches: [(blocks: [Range<Int64>], digests: RelayOrders.Slot)] = []
    /// The number of blocks of the first batch that have arrived and been verified.
    var checked: Int = 0
  }

  /// The number of bytes that may be requested from the fellow and not yet received, however slow it seems.
  /// They must keep it busy while the next requests wait in two full queues: this receiver's to the fellow,
  /// and the sender's that brings the digests.
  private static let leastAllowance: Int64 = 2 << 20

  let carrier: Carrier
  let traits = SourceTraits(
    isSender: false, depth: ResourceLimits.pipelinedRequests / 2, grain: Int64(RelayLimits.blockBytes),
    leastAllowance: FellowSource.leastAllowance, isVerified: true)
  private let link: LinkChannel
  private let orders: RelayOrders
  /// The reason why the source has ended, or nil while it works. The source sets it on a failure, and
  /// `RelayParticipant` sets it to stop the source.
  private let ending: Watched<RelayFault?>
  private let reader = AnswerReader()
  private var answers: [Answer] = []
  /// A block that has arrived before the sender's digest for it.
  private var unchecked: Chunk?

  init(_ link: LinkChannel, orders: RelayOrders, ending: Watched<RelayFault?>) {
    self.link = link
    self.orders = orders
    self.ending = ending
    carrier = link.carrier
  }

  func ask(_ request: ContentRequest) async {
    let blocks: [Range<Int64>] = request.ranges.flatMap(\.relayBlocks)
    // A delta transfer can leave thousands of tiny ranges, which are better requested from the sender.
    guard blocks.count <= ResourceLimits.rangesPerRequest, orders.hasRoom(forBlocks: blocks.count) else {
      end(with: .lacking)
      return
    }
    var answer = Answer()
    for batch in blocks.batches(of: RelayLimits.blocksPerRequest) {
      answer.batches.append((batch, await orders.askForDigests(of: batch)))
    }
    answers.append(answer)
    reader.expectAnswer(to: ContentRequest(.bytes, blocks))
    try? await link.send(.request(ContentRequest(.bytes, blocks)))
  }

  /// Does nothing, because requests to a fellow are small enough to let them finish.
  func trim(at offset: Int64) {}

  func poll() async throws -> SourceEvent? {
    if let fault = ending.value { throw fault }
    do {
      return try await next()
    } catch  where !(error is CancellationError) {
      let isLost: Bool = (error as? NearbyError)?.code == .connectionLost
      end(with: error as? RelayFault ?? (isLost ? .lost : .wrong))
      throw error
    }
  }

  func close() { link.close() }

  private func next() async throws -> SourceEvent? {
    while unchecked == nil, link.records.isReadable {
      guard let record = try await link.records.read() else { throw RelayFault.lost }
      let message: ResourceMessage = try record.withBytes { try ResourceMessage($0) }
      if case .ignored = message { continue }
      if case .abort = message { throw RelayFault.lacking }
      switch try reader.read(message, record) {
      case .content(let chunk): unchecked = chunk
      case .page: throw RelayFault.wrong
      case .done:
        guard answers.removeFirst().batches.isEmpty else { throw RelayFault.wrong }
        return .done
      }
    }
    guard let chunk = try check() else { return nil }
    // The answer is confirmed now, because after the transfer's last block nothing reads the fellow's own
    // `done`.
    if answers[0].batches.isEmpty { try? await link.send(.done) }
    return .content(chunk)
  }

  /// Verifies and returns the block that has arrived. Returns nil if the block or its digest has not arrived
  /// yet, and throws if they do not match.
  private func check() throws -> Chunk? {
    guard let chunk = unchecked, let (blocks, slot) = answers.first?.batches.first,
      let digests = slot.withLock({ $0 })
    else { return nil }
    guard digests.count == blocks.count else { throw RelayFault.lacking }
    let index: Int = answers[0].checked
    guard chunk.range == blocks[index], chunk.withBytes(of: chunk.range, sha256(of:)) == digests[index] else {
      throw RelayFault.wrong
    }
    answers[0].checked = (index + 1) % blocks.count
    if index + 1 == blocks.count { answers[0].batches.removeFirst() }
    return unchecked.take()
  }

  private func end(with fault: RelayFault) { ending.update { $0 = $0 ?? fault } }
}
