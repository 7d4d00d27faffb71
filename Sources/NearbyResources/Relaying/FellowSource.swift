import Nearby
import NearbyPlatform
import NearbyWire

/// Another receiver of the same send. Nothing that it says is believed until it has the sender's digest.
final class FellowSource: ContentSource {
  /// What the fellow owes for one request.
  private struct Answer {
    /// Batches of blocks, each with the place where its digests will be.
    var batches: [(blocks: [Range<Int64>], digests: RelayOrders.Slot)] = []
    /// How many blocks of the first batch have come.
    var checked: Int = 0
  }

  /// One request is answered while the next cross two full queues, its own to the fellow and the digests' back.
  private static let leastAllowance: Int64 = 2 << 20

  let carrier: Carrier
  let traits = SourceTraits(
    isSender: false, depth: ResourceLimits.pipelinedRequests / 2, grain: Int64(RelayLimits.blockBytes),
    leastAllowance: FellowSource.leastAllowance, isVouchedFor: true)
  private let link: LinkChannel
  private let orders: RelayOrders
  /// Set by this source when it fails, or by its maker to retire it.
  private let ending: Watched<RelayFault?>
  private let reader = AnswerReader()
  private var answers: [Answer] = []
  /// A block that has come before its digest.
  private var unchecked: Chunk?

  init(_ link: LinkChannel, orders: RelayOrders, ending: Watched<RelayFault?>) {
    self.link = link
    self.orders = orders
    self.ending = ending
    carrier = link.carrier
  }

  func ask(_ request: ContentRequest) async {
    let blocks: [Range<Int64>] = request.ranges.flatMap(\.relayBlocks)
    // Thousands of scraps, as a delta leaves them, are for the sender.
    guard blocks.count <= ResourceLimits.rangesPerRequest, orders.hasRoom(forBlocks: blocks.count) else {
      return end(with: .lacking)
    }
    var answer = Answer()
    for batch in blocks.batches(of: RelayLimits.blocksPerRequest) {
      answer.batches.append((batch, await orders.askForDigests(of: batch)))
    }
    answers.append(answer)
    reader.expectAnswer(to: ContentRequest(.bytes, blocks))
    try? await link.send(.request(ContentRequest(.bytes, blocks)))
  }

  /// Requests are small, so they are left to finish.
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
    // Not left until the fellow's own `done`, which nobody reads after the last block.
    if answers[0].batches.isEmpty { try? await link.send(.done) }
    return .content(chunk)
  }

  /// The block that has come, if its digest has too.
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
