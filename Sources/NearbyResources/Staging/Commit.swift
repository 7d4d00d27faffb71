import Nearby
import NearbyPlatform
import NearbyWire

/// Moves staged items into the inbox durably. Its steps are flush, inspect, record, move and flush again.
///
/// Every item enters the inbox through a commit, whichever protocol brought it. All items of one commit share
/// the flushes. The commit blocks, and it ignores cancellation once it has recorded the items.
struct Commit {
  /// A completely staged item that is ready to be committed.
  struct Candidate: Sendable {
    let tree: StagedTree
    let item: StagedTree.Item
    /// The report that an interrupted commit of this item recorded, or nil if the item has just been staged.
    var recovered: DeliveryReport?

    var report: DeliveryReport { recovered ?? tree.report(of: item) }
  }

  /// The result of committing one candidate.
  enum Outcome {
    /// The item is in the inbox. The caller must still fill in the arrival's `bytes` and `text`.
    case delivered(Arrival, DeliveryReport)
    /// Another program has changed the staged entries, or the inbox files that the item relied on. The item
    /// must be staged again.
    case disturbed
    case failed(any Error)
  }

  /// The process-wide lock that lets only one update commit at a time.
  private static let updateLock = Locked<Void>(())

  let inbox: Inbox
  let options: ReceiveOptions
  /// The numbers and folder names that earlier commits chose, which all commits of one transfer must share.
  /// Commits that share this lock move their items one commit at a time.
  var memory = Locked<Placement.Memory>(Placement.Memory())

  /// Commits the candidates, and returns an outcome for each. Candidates of the same tree must be adjacent.
  ///
  /// `record` is called with the positions of the candidates that are about to move. It must store them
  /// durably if the commit is to be recoverable after a crash.
  func run(_ candidates: [Candidate], record: ([Int]) throws -> Void = { _ in }) throws -> [Outcome] {
    guard let tree = candidates.first?.tree else { return [] }
    guard tree.survey != nil else { return try run(candidates, in: tree.area, record: record) }
    // Two concurrent updates of one folder must not leave a mix of both versions.
    return try Self.updateLock.withLock { _ in try run(candidates, in: tree.area, record: record) }
  }

  /// Commits a tree of one item that cannot be staged again, and returns its arrival with the size `bytes`.
  func run(whole tree: StagedTree, bytes: Int64) throws -> Arrival {
    switch try run([Candidate(tree: tree, item: tree.items[0])])[0] {
    case .delivered(var arrival, _):
      arrival.bytes = bytes
      return arrival
    case .disturbed: throw NearbyError.stagingDisturbed
    case .failed(let error): throw error
    }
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

  /// Flushes the candidates' staged entries to disk. If the flush fails, the entries are removed: the kernel
  /// may keep returning bytes that it never wrote, so a later attempt must not resume from them.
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
      // This estimates the unwritten bytes. `FileWriter` has already started write-back for all but small
      // files.
      bytes += min(Int64(size), Int64(entries) * EngineLimits.writeBackBytes / 16)
    }
    // While a long list arrives, most unwritten data belongs to its next groups, which need flushing anyway.
    if candidates.count >= EngineLimits.longListItems {
      bytes += Int64(EngineLimits.stagedGroups * EngineLimits.groupBytes.upperBound)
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

  /// Returns the positions of the candidates that may move: those whose staged entries and reused inbox files
  /// are unchanged, and those whose interrupted commit can be continued.
  private func inspect(_ candidates: [Candidate]) throws -> [Int] {
    var inspection: Inspection?
    return try candidates.indices.filter { position in
      let candidate: Candidate = candidates[position]
      if inspection?.tree !== candidate.tree { inspection = Inspection(candidate.tree) }
      if candidate.recovered != nil { return try inspection?.isRecoverable(candidate.item) == true }
      return try inspection?.isIntact(candidate.item) == true
    }
  }
}
