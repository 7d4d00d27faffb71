import FerryHome
import NearbyPlatform

/// Follows each item as a source: it settles, is ready, and is retired once every one of its devices has it.
///
/// What happens in between is up to the item's records in the `TransferTable`, whose lock also guards this.
/// It does no I/O and reads no clock. An event costs O(log n) for each item that it names.
final class OutboxScheduler {
  /// For its owner to collect.
  var actions: [OutboxAction] = []
  private(set) var items = ItemTable()
  /// The folders that stay, of which only the contents leave.
  private(set) var kept: [OutboxPath: Keeping]
  let addressing: Addressing
  private let table: TransferTable
  private let rules: OutboxRules
  private var lastWarning: (reason: String, time: ContinuousClock.Instant)?
  /// Apart, so that a file never waits while a large folder is read or copied.
  private var inspections: [WorkQueue] = [WorkQueue(width: 1), WorkQueue(width: 4)]
  private var retirements: [WorkQueue] = [WorkQueue(width: 2), WorkQueue(width: 2)]

  init(
    of outbox: LocalPath, rules: OutboxRules, addressees: Addressees, kept: [OutboxPath: Keeping],
    in table: TransferTable
  ) {
    self.rules = rules
    self.kept = kept
    self.table = table
    addressing = Addressing(of: outbox, addressees: addressees, in: table)
  }

  private var now: ContinuousClock.Instant { table.now }

  func handle(_ event: OutboxEvent) {
    switch event {
    case .noticed(let notices): notices.forEach(take)
    case .listed(let notices, let unread): reconcile(with: notices, unread: unread)
    case .timerFired: break
    case .doubted(let paths): for key in paths.compactMap(items.key) { items.setTimer(for: key, at: now) }
    case .inspected(let findings, let areFolders):
      inspections[areFolders ? 1 : 0].endGroup()
      for (key, finding) in findings where items.contains(key) { take(finding, of: key) }
    case .handedBack(let transfers):
      actions += OutboxAction.notices(ofHoldsAmong: transfers, in: table)
      actions += OutboxAction.notifications(ofFailuresAmong: transfers, in: table)
      for (record, handback) in transfers { take(handback, of: record) }
    case .retired(let results, let areLarge):
      retirements[areLarge ? 1 : 0].endGroup()
      for (key, result) in results { take(result, of: key) }
    case .devicesChanged(let devices): readdress { $0.known = devices }
    case .resolved(let chosen): readdress { $0.chosen = chosen }
    }
    startWork()
  }

  /// Nil unless the item is ready as the version that `record` offers.
  func job(for record: TransferRecord) -> ItemJob? {
    guard let key = record.item.flatMap(items.key), items[key].stage == .ready else { return nil }
    return items[key].history.version?.fingerprint == record.version ? job(key) : nil
  }

  /// Lists the items that have no transfer.
  func describe(in report: inout StatusReport, limit: Int) {
    for item in items.keys.lazy.map({ self.items[$0] }) where item.stage == .ignored || item.isVacant {
      guard item.history.keeping != .copy else { continue }
      guard table.rows(of: item.path).allSatisfy(\.record.isReleased) else { continue }
      guard report.backlog.count < limit else {
        report.backlogOmitted += 1
        continue
      }
      let reason: String =
        item.appearance.ignoredBecause?.rawValue
        ?? "it is an empty folder, which stays; what is put in it goes"
      report.backlog.append(
        BacklogItem(
          id: "", name: item.path.description, state: item.stage == .ignored ? .ignored : .waiting,
          reason: reason))
    }
  }

  // MARK: Noticed

  private func take(_ notice: ItemNotice) {
    let known: ItemKey? = items.key(of: notice.path)
    // Moving an item to Sent, and perhaps back, raises hints of its own.
    if let known, items[known].stage == .retiring {
      items[known].successor = notice.appearance
      return
    }
    guard let appearance = notice.appearance else { return remove(notice.path) }
    // A kept folder is looked at by the clock, and what is added to it does not disturb what is under way.
    if let known, items[known].history.isKept, appearance.isFolder { return }
    var key: ItemKey = known ?? items.insert(OutboxItem(path: notice.path, appearance: appearance))
    let hasChanged: Bool = known == nil || items[key].appearance != appearance
    guard hasChanged || notice.closes ?? 0 > 0 else { return }
    if let closes = notice.closes {
      items[key].history.lastHint = now
      items[key].history.closes += closes
    }
    guard hasChanged || items[key].stage == .settling else { return }
    if hasChanged { items[key].history.version = nil }
    items[key].appearance = appearance
    items[key].history.wasMovedIn = notice.wasMovedIn || items[key].history.wasMovedIn
    if appearance.isFolder {
      let isMade: Bool = wasMadeHere(notice, isNew: known == nil)
      items[key].history.keeping = kept[notice.path] ?? (isMade ? .undecided : nil)
    } else {
      items[key].history.keeping = nil
      setKept(nil, notice.path)
    }
    key = settle(key, for: notice.closes == nil ? .zero : rules.fileSettle, delay: .settling)
    guard !appearance.isFolder, items[key].history.closes <= 1 else { return }
    changeBursts(of: notice.path) { $0.add(key, isFinished: false, at: now) }
  }

  private func wasMadeHere(_ notice: ItemNotice, isNew: Bool) -> Bool {
    let looksSo: Bool = notice.appearance?.looksMadeHere == true
    guard notice.closes == nil else { return !notice.wasMovedIn && (isNew || looksSo) }
    // A kept folder has another version, which would void what its records say of it.
    return looksSo
      && table.rows(of: notice.path).allSatisfy { $0.record.version | $0.record.outcomeVersion == 0 }
  }

  private func reconcile(with notices: [ItemNotice], unread: Set<[UInt8]>) {
    let present = Set<OutboxPath>(notices.lazy.map(\.path))
    let missing = Set<OutboxPath>(table.items + kept.keys + items.keys.map { items[$0].path }).filter {
      $0.queued == nil && !present.contains($0) && $0.folder.map(unread.contains) != true
    }
    for (old, new) in addressing.followRenames(of: missing, among: present) where kept[old] != nil {
      setKept(kept[old], new)
    }
    for path in missing { take(ItemNotice(path: path, appearance: nil)) }
    notices.forEach(take)
    addressing.isFirstListing = false
  }

  /// Starts the item over. Whatever was under way for it is void.
  @discardableResult
  private func settle(_ old: ItemKey, for wait: Duration, delay: Delay?) -> ItemKey {
    let key: ItemKey = items.renew(old)
    items[key].delay = delay
    items[key].stage = items[key].appearance.ignoredBecause == nil ? .settling : .ignored
    if items[key].stage == .settling { items.setTimer(for: key, at: now + wait) }
    advance(key)
    return key
  }

  private func remove(_ path: OutboxPath) {
    if let key = items.key(of: path) {
      changeBursts(of: path) { $0.stopWaiting(for: key) }
      items.remove(key)
    }
    setKept(nil, path)
    if path.queued == nil { addressing.release(path) }
  }

  private func setKept(_ keeping: Keeping?, _ path: OutboxPath) {
    guard kept[path] != keeping else { return }
    kept[path] = keeping
    actions.append(.setKept(keeping, path))
  }

  /// Only the first look at a folder that is quiet decides why it is kept.
  private func keep(_ key: ItemKey, as keeping: Keeping) {
    guard kept[items[key].path] == nil else { return }
    items[key].history.keeping = keeping
    setKept(keeping, items[key].path)
  }

  private func changeBursts(of path: OutboxPath, _ change: (inout FileBurst) -> Void) {
    for row in table.rows(of: path) where row.record.isOpen {
      change(&table.queue(QueueKey(device: row.record.flow.device, address: path.queued?.address)).burst)
    }
  }

  // MARK: Inspected

  private func take(_ finding: InspectionFinding, of key: ItemKey) {
    let path: OutboxPath = items[key].path
    // A second look at a folder must not disturb an attempt that has begun meanwhile.
    let isBusy: Bool =
      items[key].stage == .ready && table.rows(of: path).contains { $0.record.attempt != nil }
    guard items[key].stage != .retiring, !isBusy else { return }
    items[key].history.lastInspection = now
    items[key].history.cost = finding.cost
    switch finding.verdict {
    case .ready(let fingerprint, let size, let holders, let list, let restless):
      if items[key].history.isKept { keep(key, as: .copy) }
      items[key].history.restless = restless
      items[key].identify(as: fingerprint, at: now)
      items[key].history.list = list
      items[key].stage = .ready
      items[key].size = size
      items[key].holders = holders
      advance(key, isFresh: true)
      // Items that settle slowly were dropped long ago, and gather as they become ready.
      let isLate: Bool =
        items[key].history.lastHint.take().map { now - $0 > OutboxLimits.longestBurstPause } ?? false
      changeBursts(of: path) {
        if isLate { $0.add(key, isFinished: true, at: now) } else { $0.stopWaiting(for: key) }
      }
    case .notYet(let fingerprint, let wait, let reason):
      items[key].identify(as: fingerprint, at: now)
      settle(key, for: wait, delay: .note(reason))
    case .empty:
      keep(key, as: .toFill)
      vacate(key, for: max(OutboxLimits.unwatchedScanInterval, finding.cost * 50))
    case .gone
    where path.queued != nil && (items[key].stage == .ready || items[key].history.version?.fingerprint != 0):
      // Its disk may be back by its turn. Until then it waits as version 0, which no offer can open.
      take(InspectionFinding(verdict: .ready(0, ItemSize(), holders: [])), of: key)
    case .gone:
      let ending = TransferEnding.failed("\"\(path)\" was queued, but is no longer there")
      for row in table.rows(of: path) where path.queued != nil { table.apply(.ended(ending), to: row) }
      remove(path)
    case .failed(let reason):
      warn(of: reason, key)
      items[key].identify(as: 0, at: now)
      settle(key, for: items[key].nextPause(), delay: .note(reason))
    }
  }

  /// Nothing in the kept folder waits, so what comes later is for whoever its place means then.
  private func vacate(_ key: ItemKey, for wait: Duration) {
    addressing.release(items[key].path)
    items[key].history.version = nil
    items[key].history.list = nil
    settle(key, for: wait, delay: nil)
  }

  /// Brings the item's records up to date with it, and retires it if all have arrived. It may be called at any time.
  ///
  /// With `isFresh`, the item has only just been inspected.
  private func advance(_ key: ItemKey, isFresh: Bool = false) {
    let item: OutboxItem = items[key]
    if item.stage == .ignored { addressing.release(item.path) }
    guard item.stage == .settling || item.stage == .ready, !item.isVacant else { return }
    let (rows, advice): ([TransferRow], Delay?) = addressing.address(item) {
      actions.append(.report(.warning($0)))
    }
    guard item.stage == .ready, let version = item.history.version?.fingerprint, advice == nil else {
      for row in rows { table.apply(.unready(advice ?? item.delay), to: row) }
      return
    }
    var isInDoubt: Bool = false
    for row in rows {
      // A hold is for the item as it is now, and a change deep inside a folder raises no hint.
      guard isFresh || row.record.outcome == nil || row.record.outcomeVersion != 0 else {
        isInDoubt = true
        continue
      }
      row.travelsAlone = item.travelsAlone(to: rows.count)
      table.apply(.ready(version, item.size), to: row)
    }
    if !item.holders.isEmpty { skipHolders(of: item, as: version, among: rows) }
    if item.path.queued == nil, rows.allSatisfy({ $0.record.outcome == .arrived }), !isInDoubt {
      items[key].stage = .retiring
      retirements[item.size.sizeClass == QueueLimits.sizeClasses.count - 1 ? 1 : 0].add(key)
    } else if isInDoubt {
      items.setTimer(for: key, at: now)
    } else if item.appearance.isFolder {
      let interval: Duration =
        item.history.isKept ? OutboxLimits.unwatchedScanInterval : OutboxLimits.watchedScanInterval
      items.setTimer(for: key, at: now + max(interval, item.history.cost * 50))
    }
  }

  /// Counts an item as delivered to the devices that it came from or has been to. If that leaves none, it is held.
  private func skipHolders(of item: OutboxItem, as version: UInt128, among rows: [TransferRow]) {
    let skipped: [TransferRow] = rows.filter {
      $0.record.outcome == nil && !$0.record.wasAsked && item.holders.contains($0.record.flow.device)
    }
    let outcome: TransferRecord.Outcome =
      skipped.count < rows.count
      ? .arrived : .held("it came from that device, or has been there; `ferry resume` sends it anyway")
    for row in skipped { table.apply(.withheld(outcome, version: version), to: row) }
  }

  // MARK: Handed back

  private func take(_ handback: Handback, of record: TransferRecord) {
    guard let path = record.item else { return }
    if path.queued != nil {
      // A queued send is an item only while its record is open.
      guard table.rows(of: path).contains(where: \.record.isOpen) else { return remove(path) }
      if items.key(of: path) == nil { take(ItemNotice(queued: path, isFolder: record.size.entries > 1)) }
    }
    guard let key = items.key(of: path) else { return }
    guard case .stopped(let error) = handback, items[key].stage == .ready else { return advance(key) }
    if record.bytes > items[key].furthest { items[key].retries = 0 }
    items[key].furthest = max(items[key].furthest, record.bytes)
    switch Setback(error) {
    case .sourceChanged:
      settle(key, for: items[key].nextPause(), delay: .note("it changed while it was sent"))
    case .interrupted where record.wish == .pause || record.isPausedByPeer:
      advance(key)
    case .interrupted, .absent:
      // The courier backs off by itself while the device is away.
      items.setTimer(
        for: key,
        at: now + (Setback.isLossOfConnection(error) ? KitLimits.firstRetry : items[key].nextPause()))
    default:
      let reason: String = FerryError(error).message
      warn(of: reason, key)
      table.rows[record.id]?.record.delay = .note(reason)
      items.setTimer(for: key, at: now + items[key].nextPause())
    }
  }

  // MARK: Retired

  private func take(_ result: Retirement, of key: ItemKey) {
    let path: OutboxPath = items[key].path
    let successor: ItemAppearance? = items[key].successor.take()
    switch result {
    case .moved where items[key].history.isKept:
      vacate(key, for: .zero)
    case .moved:
      remove(path)
    case .deferred(let reason):
      settle(key, for: items[key].nextPause(), delay: .note(reason))
    case .failed(let reason):
      warn(of: reason, key)
      settle(key, for: items[key].nextPause(), delay: .note(reason))
    case .impossible(let reason):
      let hold: String = "delivered, but it cannot move to Sent: \(reason)"
      if exchange(&items[key].lastFailure, with: hold) != hold {
        actions.append(.report(.warning("\"\(path)\" stays in the outbox. It was \(hold)")))
      }
      for row in table.rows(of: path) where row.record.outcome == .arrived {
        table.apply(.withheld(.held(hold), version: row.record.outcomeVersion), to: row)
      }
      settle(key, for: .zero, delay: nil)
    }
    guard let successor else { return }
    take(ItemNotice(path: path, appearance: successor, closes: 0, wasMovedIn: !successor.looksMadeHere))
  }

  // MARK: After every event

  private func startWork() {
    while let key = items.popTimer(dueBy: now) {
      let stages: [TransferRecord.Stage] =
        items[key].stage == .ready ? table.rows(of: items[key].path).map(\.record.stage) : []
      let isRunning: Bool = stages.contains { if case .running = $0 { true } else { false } }
      if stages.contains(.resting) {
        advance(key)
      } else if items[key].stage != .retiring, !isRunning {
        inspections[items[key].appearance.isFolder ? 1 : 0].add(key)
      }
    }
    for index in 0...1 {
      while let keys = inspections[index].startGroup() {
        actions.append(.inspect(jobs(keys), areFolders: index == 1))
      }
      while let keys = retirements[index].startGroup() {
        actions.append(.retire(jobs(keys), areLarge: index == 1))
      }
    }
    table.areMoreComing = inspections[0].isBehind
  }

  private func readdress(_ change: (inout Addressees) -> Void) {
    guard addressing.change(change) else { return }
    for key in items.keys { advance(key) }
    // Or a kill could give these items to whoever their places mean now.
    table.saveAll()
  }

  private func jobs(_ keys: [ItemKey]) -> [ItemJob] { keys.filter(items.contains).map(job) }

  private func job(_ key: ItemKey) -> ItemJob {
    ItemJob(
      key: key, path: items[key].path, history: items[key].history,
      devices: table.rows(of: items[key].path).map(\.record.flow.device),
      isFolder: items[key].appearance.isFolder)
  }

  private func warn(of reason: String, _ key: ItemKey) {
    guard exchange(&items[key].lastFailure, with: reason) != reason else { return }
    // A disk that is gone or full stops a thousand items for one reason.
    if let lastWarning, lastWarning.reason == reason,
      now - lastWarning.time < OutboxLimits.watchedScanInterval
    {
      return
    }
    lastWarning = (reason, now)
    actions.append(.report(.warning("\"\(items[key].path)\" waits in the outbox: \(reason)")))
  }
}
