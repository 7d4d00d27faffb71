import Nearby
import NearbyPlatform
import NearbyWire

/// The journal's records for one attempt at an offer, and the staging areas that they name. Its calls block.
///
/// Each item has a record of its own, so it does not matter how items are grouped from one attempt to the next.
/// A large item has its own area, where it resumes. Small items that come together have slots in one.
final class ItemRecords: Sendable {
  /// What earlier attempts left to do.
  struct Plan {
    var delivered: [(number: Int, report: DeliveryReport)] = []
    var committing: [Int] = []
    var wanted: [Int] = []
  }

  private struct State {
    var records: [Int: Journal.Record] = [:]
    /// Locked while they are here. A stray reference to one that has left must not keep the next attempt out.
    var areas: [[UInt8]: StagingArea] = [:]
    /// The unsettled items in each shared area.
    var tenants: [[UInt8]: Set<Int>] = [:]
    /// Whether an item was left in the middle of its commit.
    var hasStranded: Bool = false

    mutating func assign(_ record: Journal.Record?, to number: Int) {
      if let old = records[number], old.slot != nil { tenants[old.area]?.remove(number) }
      if let record, record.slot != nil { tenants[record.area, default: []].insert(number) }
      records[number] = record
    }
  }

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

  /// Reads what is known of each item, and notes that the others are accepted.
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
      // What was skipped may be wanted by now, so only a receipt for everything is repeated.
      if let known, isSame, known.phase == .delivered, known.report.skippedCount == 0 {
        plan.delivered.append((number, known.report))
        earlierAreas.insert(known.area)
        continue
      }
      // Files serve even if the source has changed since: each kept block is compared with the source as it
      // is now, so one edit does not cost a whole folder's progress.
      let resumes: Bool = known?.phase == .receiving && known?.slot == nil && !offer.header.kind.isOpenEnded
      let record: Journal.Record = newRecord(for: number, in: resumes ? known?.area : nil)
      if let known, !resumes { earlierAreas.insert(known.area) }
      if !(resumes && isSame && known?.fingerprint != nil) { changed.append((keys[number], record)) }
      state.withLock { $0.assign(record, to: number) }
      plan.wanted.append(number)
    }
    for name in earlierAreas { removeIfUnused(name) }
    // Losing these to a power cut only means starting over.
    try inbox.journal.save(changed, durable: false)
    return plan
  }

  /// The items that this attempt has neither delivered nor left.
  var unsettled: [Int] { state.withLock { Array($0.records.keys) } }

  func isSmall(_ number: Int) -> Bool { state.withLock { $0.records[number]?.slot != nil } }

  /// Where to stage a group. Items that are not alone in it must be small.
  func tree(for numbers: [Int]) throws -> StagedTree {
    let name: [UInt8] = state.withLock { $0.records[numbers[0]]?.area } ?? sharedArea
    let area: StagingArea = try state.withLock { $0.areas[name] } ?? inbox.makeStagingArea(named: name)
    state.withLock { $0.areas[name] = area }
    return tree(for: numbers, in: area)
  }

  /// The same for an update, with what the inbox has of it.
  func update(for numbers: [Int], in area: StagingArea, sparing strays: Strays) throws -> StagedTree {
    let known: KnownCopies = inbox.knownCopies(
      of: offer.manifest.roots.map(offer.manifest.name), from: offer.channel.peer)
    return tree(
      for: numbers, in: area, survey: try UpdateSurvey(offer.manifest, known: known, strays: strays, in: area)
    )
  }

  /// An item whose commit was interrupted. Nil if its area is gone.
  func recover(_ number: Int) throws -> Commit.Candidate? {
    guard let record = state.withLock({ $0.records[number] }),
      let area = try state.withLock({ $0.areas[record.area] }) ?? inbox.openStagingArea(named: record.area)
    else { return nil }
    let tree: StagedTree = tree(for: [number], in: area)
    return Commit.Candidate(tree: tree, item: tree.items[0], recovered: record.report)
  }

  func noteCommitting(_ items: [(number: Int, report: DeliveryReport)]) throws {
    // Marked first, since a save that fails may have been written all the same.
    let marked: [Journal.Entry] = state.withLock { state in
      items.compactMap { number, report in
        state.records[number]?.phase = .committing
        state.records[number]?.report = report
        return state.records[number].map { (keys[number], $0) }
      }
    }
    try inbox.journal.save(marked, durable: true)
  }

  /// Should this fail, the staging areas stay as the proof, and a repeated offer recovers from them.
  func noteDelivered(_ items: [(number: Int, report: DeliveryReport)]) {
    let saved: [Journal.Entry] = state.withLock { state in
      items.compactMap { number, report in
        state.records[number].map {
          (
            keys[number],
            Journal.Record(
              version: $0.version, fingerprint: offer.items[number].fingerprint, area: $0.area,
              phase: .delivered, report: report)
          )
        }
      }
    }
    guard (try? inbox.journal.save(saved, durable: true)) != nil else {
      return leave(items.map(\.number), discarding: false)
    }
    for (number, _) in items { vacate(number).area?.removeLeftovers() }
  }

  /// Makes items wanted again whose staged entries cannot be relied on. An own area is kept, to be compared.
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

  /// Lets go of items that did not arrive. Those that were being committed are never discarded.
  func leave(_ numbers: [Int], discarding: Bool) {
    var forgotten: [Journal.Key] = []
    for number in numbers {
      let isReceiving: Bool = state.withLock { $0.records[number]?.phase == .receiving }
      if isReceiving { try? clearSlot(of: number) } else { state.withLock { $0.hasStranded = true } }
      let (record, area): (Journal.Record?, StagingArea?) = vacate(number)
      defer { area?.folder.unlock() }
      guard let record, isReceiving, discarding else { continue }
      if record.slot == nil { (try? area ?? inbox.openStagingArea(named: record.area))?.discard() }
      forgotten.append(keys[number])
    }
    try? inbox.journal.forget(forgotten)
  }

  /// Removes the shared areas whose last item is settled.
  func removeEmptiedAreas() {
    for name in state.withLock({ $0.tenants.filter(\.value.isEmpty).keys }) {
      let (area, isCertain): (StagingArea?, Bool) = state.withLock { state in
        state.tenants[name] = nil
        return (state.areas.removeValue(forKey: name), name == sharedArea && !state.hasStranded)
      }
      if let area, isCertain || isUnused(name) { area.removeLeftovers() }
      area?.folder.unlock()
    }
  }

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

  /// Forgets an item here. Returns its area if that was its own, and open.
  private func vacate(_ number: Int) -> (record: Journal.Record?, area: StagingArea?) {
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

  /// A shared area may hold items that are not in this offer.
  private func isUnused(_ name: [UInt8]) -> Bool {
    !StagingArea.Kind.shared.matches(name)
      || (try? inbox.journal.isCommitting(from: name, like: keys[0])) == false
  }
}
