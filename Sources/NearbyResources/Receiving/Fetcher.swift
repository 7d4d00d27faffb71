import Nearby
import NearbyPlatform
import NearbyWire

/// Takes groups of items from an offer's `ItemQueue`, stages each group, and returns it to the queue to be
/// committed.
///
/// `Receiver` runs one fetcher in parallel with its commits. It must run on the blocking threads.
final class Fetcher {
  private let receiver: Receiver
  private let offer: OfferConversation
  private let records: ItemRecords
  private let client: ContentClient
  private let space: SpacePromise
  private let stock: RelayStock?
  /// The sender's answers about the entries that only the inbox has. It is nil until the sender of an update
  /// has been asked.
  private var strays: Strays?
  /// The most bytes that the next group of small items may have.
  private var groupBytes: Int = EngineLimits.groupBytes.lowerBound

  init(for receiver: Receiver, records: ItemRecords, stock: RelayStock?) {
    self.stock = stock
    self.receiver = receiver
    self.records = records
    offer = receiver.offer
    client = ContentClient(offer, transfer: receiver.transfer, report: receiver.report)
    space = SpacePromise(in: receiver.inbox.promises)
  }

  /// Stages groups until the task is cancelled or an error occurs. It never returns, because a commit may put
  /// an item back in the queue to be fetched again.
  func run() async throws -> Never {
    while true {
      // A group is limited to the free space, so an item that does not fit is alone in its group and fails
      // alone.
      let room: Int64? = offer.items.count > 1 ? try? space.available(in: receiver.inbox.openFolder()) : nil
      let group: [Int] = try await offer.queue.nextGroup(upTo: min(groupBytes, Int(room ?? .max)))
      let began: ContinuousClock.Instant = .now
      client.begin(group)
      let tree: StagedTree? = try await stageUnlessFailed(group)
      space.release()
      await client.endGroup()
      offer.queue.handOver(
        group.enumerated().map { position, number in
          guard let tree else { return (number, nil) }
          return (number, Commit.Candidate(tree: tree, item: tree.items[position]))
        })
      adjustGroupSize(after: group, took: .now - began)
    }
  }

  /// Stages a group, and returns its tree, or nil if the group's items have failed. A storage error, or any
  /// error before the tree is ready, fails only the items of this group. Other errors are thrown.
  private func stageUnlessFailed(_ group: [Int]) async throws -> StagedTree? {
    var tree: StagedTree?
    do {
      let plain: StagedTree = try records.tree(for: group)
      tree = offer.header.kind == .update ? try await surveyed(plain, for: group) : plain
      if let tree { try await stage(tree) }
      return tree
    } catch is AllItemsFailed {
      return nil
    } catch {
      let failure = TransferFailure(error)
      guard tree == nil || [.noSpace, .storage].contains(failure.error.code) else {
        throw error
      }
      for number in group { await offer.fail(number, because: failure) }
      return nil
    }
  }

  /// Returns a tree for an update, with a survey of the entries that the inbox already has. Throws
  /// `.declined` if the sender may not make this update.
  private func surveyed(_ tree: StagedTree, for group: [Int]) async throws -> StagedTree {
    // A device that may not update the folder must not learn what the folder contains.
    try tree.checkUpdate(under: receiver.options)
    if strays == nil, offer.header.hasRules { strays = try await Strays(askingAbout: offer, in: tree.area) }
    return try records.update(for: group, in: tree.area, sparing: strays ?? Strays())
  }

  private func stage(_ tree: StagedTree) async throws {
    guard tree.isStream else {
      try await Assembly(tree, client: client, options: receiver.options, space: space, stock: stock).run()
      return
    }
    var writer = FileWriter(
      try tree.area.folder.createFile(tree.localName(of: 0)), isSparse: false)
    var text: [UInt8] = []
    try await client.advance(by: 0)
    try await client.fetchStream { chunk in
      try space.use(chunk.range.count, in: tree.area.inbox)
      try chunk.withBytes(of: chunk.range) { bytes in
        try writer.write(bytes, at: chunk.range.lowerBound)
        if offer.header.kind == .text { text += bytes }
      }
    }
    try tree.finishFile(stream: writer, as: 0)
    if offer.header.kind == .text {
      tree.findings.withLock { $0.text = String(decoding: text, as: UTF8.self) }
    }
  }

  /// Sets the size of the next group from the speed of the previous group, so that items keep appearing in
  /// the inbox on a slow link.
  private func adjustGroupSize(after group: [Int], took time: Duration) {
    let bytes: Int = group.reduce(0) { $0 + offer.items[$1].content.count }
    // A group grows at most 16-fold, because the speed of a tiny group is a poor estimate.
    let wanted = Double(bytes) * min(EngineLimits.groupTime / max(time, .microseconds(1)), 16)
    let bounds: ClosedRange<Int> = EngineLimits.groupBytes
    groupBytes = max(Int(min(wanted, Double(bounds.upperBound))), bounds.lowerBound)
  }
}
