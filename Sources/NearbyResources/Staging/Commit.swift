import Nearby
import NearbyPlatform
import NearbyWire

/// The one way into the inbox, whichever protocol brought the bytes: flush, inspect, record, move, flush.
///
/// Any number of items share the flushes. It blocks, and once it has recorded them it heeds no cancellation.
struct Commit {
  struct Candidate: Sendable {
    let tree: StagedTree
    let item: StagedTree.Item
    /// What an earlier commit of this item recorded before it was interrupted.
    var recovered: DeliveryReport?

    var report: DeliveryReport { recovered ?? tree.report(of: item) }
  }

  enum Outcome {
    /// The caller gives the arrival its size and its text.
    case delivered(Arrival, DeliveryReport)
    /// Another program has changed what was staged, or the inbox's files that it relied on.
    case disturbed
    case failed(any Error)
  }

  private static let updating = Locked<Void>(())

  let inbox: Inbox
  let options: ReceiveOptions
  /// Use one for all the commits of a transfer. Commits that share it move one at a time.
  var memory = Locked<Placement.Memory>(Placement.Memory())

  /// Returns an outcome for each candidate. Those of one tree must be adjacent.
  ///
  /// `record` is given the positions of the candidates that are about to move, and must note that durably
  /// if a crash is to be recovered from.
  func run(_ candidates: [Candidate], record: ([Int]) throws -> Void = { _ in }) throws -> [Outcome] {
    guard let tree = candidates.first?.tree else { return [] }
    guard tree.survey != nil else { return try run(candidates, in: tree.area, record: record) }
    // Two updates of one folder must not end as a mix of both.
    return try Self.updating.withLock { _ in try run(candidates, in: tree.area, record: record) }
  }

  private func run(_ candidates: [Candidate], in area: StagingArea, record: ([Int]) throws -> Void) throws
    -> [Outcome]
  {
    try flush(candidates.filter { $0.recovered == nil })
    try inbox.checkStillHolds(area)
    let intact: [Int] = try inspect(candidates)
    try Task.checkCancellation()
    try candidates[0].tree.checkUpdate(under: options)
    guard options.mayCommit() else {
      let refusal = NearbyError(.declined, "the receiver no longer allows this transfer")
      return candidates.map { _ in .failed(refusal) }
    }
    try record(intact)

    var outcomes: [Outcome] = Array(repeating: .disturbed, count: candidates.count)
    func succeeds(_ position: Int, _ step: () throws -> Void) -> Bool {
      do {
        try step()
        return true
      } catch {
        outcomes[position] = error as? NearbyError == .stagingDisturbed ? .disturbed : .failed(error)
        return false
      }
    }
    let placement: Placement = try memory.withLock { memory in
      let placement = try Placement(
        intact.map { candidates[$0] }, in: area, at: inbox.path, options: options, memory: memory)
      let prepared: [Int] = intact.filter { position in
        succeeds(position) { try placement.prepare(candidates[position]) }
      }
      try placement.flushPreparations()
      for position in prepared {
        var placed: Outcome = .disturbed
        if succeeds(position, { placed = try placement.place(candidates[position]) }) {
          outcomes[position] = placed
        }
      }
      return placement
    }
    try placement.flush()
    return outcomes
  }

  /// After a failed flush the kernel may go on showing bytes that it never wrote, so those must not be resumed from.
  private func flush(_ candidates: [Candidate]) throws {
    guard let first = candidates.first else { return }
    var trees: [StagedTree] = []
    var count: Int = 0
    var bytes: Int64 = 0
    for candidate in candidates {
      if trees.last !== candidate.tree { trees.append(candidate.tree) }
      let entries: Int = candidate.tree.indices(of: candidate.item).count
      count += entries
      let size: Int = candidate.tree.manifest.content(of: candidate.item.entries).count
      bytes += min(Int64(size), Int64(entries) * EngineLimits.writeBackBytes / 16)
    }
    for tree in trees where !StagingArea.Kind.scrap.matches(tree.area.name) { try tree.area.placeWitness() }
    for tree in trees { try tree.flushWritten() }
    let flusher = Flusher(near: first.tree.area.folder, count: count, bytes: bytes)
    do {
      for tree in trees where !flusher.flushesEverything { try tree.flushRest(with: flusher) }
      try flusher.finish()
    } catch {
      for candidate in candidates { try? candidate.tree.remove(candidate.item) }
      throw error
    }
  }

  private func inspect(_ candidates: [Candidate]) throws -> [Int] {
    var inspection: Inspection?
    return try candidates.indices.filter { position in
      let candidate: Candidate = candidates[position]
      if inspection?.tree !== candidate.tree { inspection = Inspection(candidate.tree) }
      return try
        (candidate.recovered == nil
        ? inspection?.isIntact(candidate.item) : inspection?.isRecoverable(candidate.item)) == true
    }
  }
}
