import Nearby
import NearbyPlatform
import NearbyWire

/// Maintains the journal records and staging areas of one attempt at an offer, for `Receiver` and `Fetcher`.
/// Its calls block.
///
/// Each item has its own record, so items may be grouped differently in each attempt. A large item has its
/// own staging area, in which it resumes. The small items of an offer share one area, and each has a numbered
/// slot there.
final class ItemRecords: Sendable {
  /// The offer's item numbers, sorted by how far earlier attempts got with them.
  struct Plan {
    /// The items that were delivered before in this version and with nothing skipped. Only their receipts are
    /// sent again.
    var delivered: [(number: Int, report: DeliveryReport)] = []
    /// The items whose commit was interrupted.
    var committing: [Int] = []
    /// The items that must be fetched.
    var wanted: [Int] = []
  }

  private struct State {
    var records: [Int: Journal.Record] = [:]
    /// The open staging areas, by name. An area is unlocked explicitly when it is removed, so that a leftover
    /// reference to it cannot lock out the next attempt.
    var areas: [[UInt8]: StagingArea] = [:]
    /// The pending items that have a slot in each shared area, by the area's name.
    var slotHolders: [[UInt8]: Set<Int>] = [:]
    /// Whether an item was released in the middle of its commit, so that its staged files must be kept.
    var hasUnfinishedCommit: Bool = false

    mutating func assign(_ record: Journal.Record?, to number: Int) {
      if let old = records[number], old.slot != nil { slotHolders[old.area]?.remove(number) }
      if let record, record.slot != nil { slotHolders[record.area, default: []].insert(number) }
      records[number] = record
    }
  }

  /// The journal key of each item, by item number.
  let keys: [Journal.Key]
  private let offer: OfferConversation
  private let inbox: Inbox
  private let sharedArea: [UInt8] = StagingArea.Kind.shared.newName()
  private let state = Locked<State>(State())

  init(_ offer: OfferConversation, in inbox: Inbox) {
    self.offer = offer
    self.inbox = inbox
    keys = offer.items.map { inbox.key(for: $0.id, from: offer.channel.peer.id) }
  }

  /// Reads each item's record from the journal, saves a record for each item that must be fetched, and
  /// returns what is left to do.
  func begin() throws -> Plan {
    var plan = Plan()
    var changed: [Journal.Entry] = []
    var earlierAreas: Set<[UInt8]> = []
    for (number, item) in offer.items.enumerated() {
      let known: Journal.Record? = try inbox.journal.record(for: keys[number])
      let isSame: Bool = known?.version == item.version
      if let known, isSame, known.phase == .committing {
        plan.committing.append(number)
        state.withLock { $0.assign(known, to: number) }
        continue
      }
      // A skipped entry may be storable this time, so a receipt is repeated only if nothing was skipped.
      if let known, isSame, known.phase == .delivered, known.report.skippedCount == 0 {
        plan.delivered.append((number, known.report))
        earlierAreas.insert(known.area)
        continue
      }
      // Staged files are kept even if the source has changed. Each kept block is compared with the current
      // source, so one edit does not lose a whole folder's progress.
      let resumes: Bool = known?.phase == .receiving && known?.slot == nil && !offer.header.kind.isOpenEnded
      let record: Journal.Record = newRecord(for: number, in: resumes ? known?.area : nil)
      if let known, !resumes { earlierAreas.insert(known.area) }
      let isAlreadySaved: Bool = resumes && isSame && known?.fingerprint != nil
      if !isAlreadySaved { changed.append((keys[number], record)) }
      state.withLock { $0.assign(record, to: number) }
      plan.wanted.append(number)
    }
    for name in earlierAreas { removeIfUnused(name) }
    // The save need not be durable, because losing these records in a power cut only restarts the items.
    try inbox.journal.save(changed, durable: false)
    return plan
  }

  /// The items that this attempt has neither delivered nor released.
  var unsettled: [Int] { state.withLock { Array($0.records.keys) } }

  /// Returns whether an item has a slot in a shared staging area, and so may be fetched in a group.
  func isSmall(_ number: Int) -> Bool { state.withLock { $0.records[number]?.slot != nil } }

  /// Returns the tree in which to stage a group, and creates its staging area if necessary. A group of
  /// several items must have only small items.
  func tree(for numbers: [Int]) throws -> StagedTree {
    let name: [UInt8] = state.withLock { $0.records[numbers[0]]?.area } ?? sharedArea
    let area: StagingArea = try state.withLock { $0.areas[name] } ?? inbox.makeStagingArea(named: name)
    state.withLock { $0.areas[name] = area }
    return tree(for: numbers, in: area)
  }

  /// Returns the tree in which to stage an update, with a survey of the entries that the inbox already has.
  func update(for numbers: [Int], in area: StagingArea, sparing strays: Strays) throws -> StagedTree {
    let known: KnownCopies = inbox.knownCopies(
      of: offer.manifest.roots.map(offer.manifest.name), from: offer.channel.peer)
    return tree(
      for: numbers, in: area, survey: try UpdateSurvey(offer.manifest, known: known, strays: strays, in: area)
    )
  }

  /// Returns the commit candidate for an item whose commit was interrupted, or nil if its staging area is
  /// gone.
  func recover(_ number: Int) throws -> Commit.Candidate? {
    guard let record = state.withLock({ $0.records[number] }),
      let area = try state.withLock({ $0.areas[record.area] }) ?? inbox.openStagingArea(named: record.area)
    else { return nil }
    let tree: StagedTree = tree(for: [number], in: area)
    return Commit.Candidate(tree: tree, item: tree.items[0], recovered: record.report)
  }

  /// Records durably that these items are about to move into the inbox.
  func noteCommitting(_ items: [(number: Int, report: DeliveryReport)]) throws {
    // The records in memory change first, because a save that throws may still have reached the disk.
    let marked: [Journal.Entry] = state.withLock { state in
      items.compactMap { number, report in
        state.records[number]?.phase = .committing
        state.records[number]?.report = report
        return state.records[number].map { (keys[number], $0) }
      }
    }
    try inbox.journal.save(marked, durable: true)
  }

  /// Records durably that these items are delivered, and removes their own staging areas. If the save fails,
  /// the areas are kept, and a repeated offer recovers the deliveries from them.
  func noteDelivered(_ items: [(number: Int, report: DeliveryReport)]) {
    let saved: [Journal.Entry] = state.withLock { state in
      items.compactMap { number, report in
        guard let old = state.records[number] else { return nil }
        let record = Journal.Record(
          version: old.version, fingerprint: offer.items[number].fingerprint, area: old.area,
          phase: .delivered, report: report)
        return (keys[number], record)
      }
    }
    guard (try? inbox.journal.save(saved, durable: true)) != nil else {
      leave(items.map(\.number), discarding: false)
      return
    }
    for (number, _) in items { removeItem(number).area?.removeLeftovers() }
  }

  /// Resets items to the `receiving` phase, because their staged entries cannot be relied on. An item's own
  /// staging area is kept, and its files are compared again. A slot in a shared area is emptied.
  func restart(_ numbers: [Int]) throws {
    let renewed: [Journal.Entry] = numbers.map { number in
      let old: Journal.Record? = state.withLock { $0.records[number] }
      return (keys[number], newRecord(for: number, in: old?.slot == nil ? old?.area : nil))
    }
    try inbox.journal.save(renewed, durable: true)
    for (number, (_, record)) in zip(numbers, renewed) {
      try clearSlot(of: number)
      state.withLock { $0.assign(record, to: number) }
    }
  }

  /// Ends this attempt's work on items, and unlocks their own staging areas. A small item's staged data is
  /// deleted. If `discarding` is true, so are a large item's data and the journal records. Nothing is deleted
  /// for an item whose commit has begun.
  func leave(_ numbers: [Int], discarding: Bool) {
    var forgotten: [Journal.Key] = []
    for number in numbers {
      let isReceiving: Bool = state.withLock { $0.records[number]?.phase == .receiving }
      if isReceiving {
        try? clearSlot(of: number)
      } else {
        state.withLock { $0.hasUnfinishedCommit = true }
      }
      let (record, area): (Journal.Record?, StagingArea?) = removeItem(number)
      defer { area?.folder.unlock() }
      guard let record, isReceiving, discarding else { continue }
      if record.slot == nil { (try? area ?? inbox.openStagingArea(named: record.area))?.discard() }
      forgotten.append(keys[number])
    }
    try? inbox.journal.forget(forgotten)
  }

  /// Removes each shared staging area in which no item of this attempt has a slot any more, unless the
  /// journal has an interrupted commit in it.
  func removeEmptiedAreas() {
    for name in state.withLock({ $0.slotHolders.filter(\.value.isEmpty).keys }) {
      let (area, isKnownUnused): (StagingArea?, Bool) = state.withLock { state in
        state.slotHolders[name] = nil
        return (state.areas.removeValue(forKey: name), name == sharedArea && !state.hasUnfinishedCommit)
      }
      if let area, isKnownUnused || isUnused(name) { area.removeLeftovers() }
      area?.folder.unlock()
    }
  }

  /// Returns a `receiving` record for an item. `ownArea` names an existing staging area to resume in, or is
  /// nil to choose a new location.
  private func newRecord(for number: Int, in ownArea: [UInt8]?) -> Journal.Record {
    let item: OfferedItem = offer.items[number]
    let isSmall: Bool =
      offer.items.count > 1 && ownArea == nil && item.content.count <= EngineLimits.smallItemBytes
      && item.entries.count <= EngineLimits.groupEntries
    return Journal.Record(
      version: item.version, fingerprint: item.fingerprint,
      area: isSmall ? sharedArea : ownArea ?? StagingArea.Kind.resumable.newName(),
      slot: isSmall ? number : nil)
  }

  private func tree(for numbers: [Int], in area: StagingArea, survey: UpdateSurvey? = nil) -> StagedTree {
    let items: [StagedTree.Item] = state.withLock { state in
      state.areas[area.name] = area
      return numbers.map {
        StagedTree.Item(entries: offer.items[$0].entries, slot: state.records[$0]?.slot ?? 0)
      }
    }
    return StagedTree(
      offer.manifest, items: items, in: area, isStream: offer.header.kind.isOpenEnded,
      arrangement: FolderOptions.Arrangement(offer.header.kind), survey: survey)
  }

  /// Removes an item from this attempt's state, but not from the journal. Returns its record, and its staging
  /// area if that is open and not shared.
  private func removeItem(_ number: Int) -> (record: Journal.Record?, area: StagingArea?) {
    state.withLock { state in
      guard let record = state.records[number] else { return (nil, nil) }
      state.assign(nil, to: number)
      return (record, record.slot == nil ? state.areas.removeValue(forKey: record.area) : nil)
    }
  }

  private func clearSlot(of number: Int) throws {
    guard let record = state.withLock({ $0.records[number] }), let slot = record.slot else { return }
    try state.withLock { $0.areas[record.area] }?.folder.removeTree(StagingArea.name(ofSlot: slot))
  }

  private func removeIfUnused(_ name: [UInt8]) {
    guard let area = try? inbox.openStagingArea(named: name), isUnused(name) else { return }
    area.discard()
  }

  /// Returns whether a staging area may be removed. A shared area must stay while the journal has an
  /// interrupted commit in it, which may belong to an item of another offer.
  private func isUnused(_ name: [UInt8]) -> Bool {
    !StagingArea.Kind.shared.matches(name)
      || (try? inbox.journal.isCommitting(from: name, like: keys[0])) == false
  }
}
