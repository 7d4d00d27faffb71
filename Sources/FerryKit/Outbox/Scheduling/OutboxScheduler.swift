import FerryHome
import NearbyPlatform

/// The state machine of the outbox: each item settles, becomes ready, and is archived once all its devices
/// have it.
///
/// `Outbox` passes in events and performs the resulting `actions`. Sending is left to the item's records in
/// the `TransferTable`, whose lock also guards the scheduler. The scheduler does no I/O and reads no clock.
/// An event costs O(log n) for each item that it names.
final class OutboxScheduler {
  /// The actions that `Outbox` has not started yet. `Outbox` empties the array.
  var actions: [OutboxAction] = []
  private(set) var items = ItemTable()
  /// The kept folders, which stay in the outbox while their files are archived.
  private(set) var kept: [OutboxPath: KeptFolderKind]
  let addressing: Addressing
  private let table: TransferTable
  private let rules: OutboxRules
  private var lastWarning: (reason: String, time: ContinuousClock.Instant)?
  /// The items to inspect: files at index 0 and folders at index 1, so that a file never waits for a large
  /// scan.
  private var inspections: [WorkQueue] = [WorkQueue(width: 1), WorkQueue(width: 4)]
  /// The items to archive: large items at index 1 and the rest at index 0, so that a small item never waits
  /// for a long copy. The kernel moves one file at a time on each disk, so a second thread would only wait.
  private var archivals: [WorkQueue] = [WorkQueue(width: 1), WorkQueue(width: 2)]

  init(
    of outbox: LocalPath, rules: OutboxRules, addressees: Addressees, kept: [OutboxPath: KeptFolderKind],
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
    case .noticed(let notices): notices.forEach(apply)
    case .listed(let notices, let unread): reconcile(with: notices, unread: unread)
    case .timerFired: break
    case .mayHaveChanged(let paths):
      for key in paths.compactMap(items.key) { items.setTimer(for: key, at: now) }
    case .inspected(let findings, let areFolders):
      inspections[areFolders ? 1 : 0].endGroup()
      for (key, finding) in findings where items.contains(key) { apply(finding, of: key) }
    case .transfersUpdated(let transfers):
      actions += OutboxAction.notices(ofHoldsAmong: transfers, in: table)
      actions += OutboxAction.notifications(ofFailuresAmong: transfers, in: table)
      for (record, update) in transfers { apply(update, of: record) }
    case .archived(let results, let areLarge):
      archivals[areLarge ? 1 : 0].endGroup()
      for (key, result) in results { apply(result, of: key) }
    case .devicesChanged(let devices): readdress { $0.known = devices }
    case .resolved(let chosen): readdress { $0.chosen = chosen }
    }
    startWork()
  }

  /// Returns what `Inspector.reopen` needs to scan a record's item for an offer. Returns nil unless the item
  /// is ready with the version that the record offers.
  func job(for record: TransferRecord) -> ItemJob? {
    guard let key = record.item.flatMap(items.key), items[key].stage == .ready else { return nil }
    return items[key].history.version?.fingerprint == record.version ? job(key) : nil
  }

  /// Adds the items that have no transfer to a status report: ignored items, and empty folders that wait to
  /// be filled. Items beyond `limit` are only counted.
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

  // MARK: Changes in the outbox

  private func apply(_ notice: ItemNotice) {
    let known: ItemKey? = items.key(of: notice.path)
    // Moving an item to Sent, and perhaps back, causes inotify events, so the notice waits until archiving
    // ends.
    if let known, items[known].stage == .archiving {
      items[known].successor = notice.appearance
      return
    }
    guard let appearance = notice.appearance else {
      remove(notice.path)
      return
    }
    // A kept folder is inspected on a timer, so that adding files to it does not interrupt its running
    // transfer.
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
    key = restartSettling(key, for: notice.closes == nil ? .zero : rules.fileSettle, delay: .settling)
    guard !appearance.isFolder, items[key].history.closes <= 1 else { return }
    changeBursts(of: notice.path) { $0.add(key, isFinished: false, at: now) }
  }

  /// Returns whether a folder was created in the outbox and not moved in, and so should become a kept folder.
  private func wasMadeHere(_ notice: ItemNotice, isNew: Bool) -> Bool {
    let seemsMadeHere: Bool = notice.appearance?.looksMadeHere == true
    guard notice.closes == nil else { return !notice.wasMovedIn && (isNew || seemsMadeHere) }
    // A kept folder's version is computed differently, so a folder whose records already have a version must
    // not become kept. That would invalidate those records.
    return seemsMadeHere
      && table.rows(of: notice.path).allSatisfy { $0.record.version == 0 && $0.record.outcomeVersion == 0 }
  }

  /// Applies a full scan of the outbox: follows renamed device folders, removes the missing items and updates
  /// the rest. Queued sends, and items in the `unread` folders, never count as missing.
  private func reconcile(with notices: [ItemNotice], unread: Set<[UInt8]>) {
    let present = Set<OutboxPath>(notices.lazy.map(\.path))
    let missing = Set<OutboxPath>(table.items + kept.keys + items.keys.map { items[$0].path }).filter {
      $0.queued == nil && !present.contains($0) && $0.folder.map(unread.contains) != true
    }
    for (old, new) in addressing.followRenames(of: missing, among: present) where kept[old] != nil {
      setKept(kept[old], new)
    }
    for path in missing { apply(ItemNotice(path: path, appearance: nil)) }
    notices.forEach(apply)
    addressing.isFirstListing = false
  }

  /// Makes the item settle again, with an inspection after `wait`. An item that the rules ignore is marked as
  /// ignored instead. Returns the item's new key, so the results of work under the old key are dropped.
  @discardableResult
  private func restartSettling(_ old: ItemKey, for wait: Duration, delay: Delay?) -> ItemKey {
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

  private func setKept(_ kind: KeptFolderKind?, _ path: OutboxPath) {
    guard kept[path] != kind else { return }
    kept[path] = kind
    actions.append(.setKept(kind, path))
  }

  /// Sets the kind of a kept folder, unless an earlier inspection has already decided the kind.
  private func keep(_ key: ItemKey, as kind: KeptFolderKind) {
    guard kept[items[key].path] == nil else { return }
    items[key].history.keeping = kind
    setKept(kind, items[key].path)
  }

  /// Applies `change` to the `FileBurst` of each queue in which the item has an open transfer.
  private func changeBursts(of path: OutboxPath, _ change: (inout FileBurst) -> Void) {
    for row in table.rows(of: path) where row.record.isOpen {
      change(&table.queue(QueueKey(device: row.record.flow.device, address: path.queued?.address)).burst)
    }
  }

  // MARK: Inspection results

  private func apply(_ finding: InspectionFinding, of key: ItemKey) {
    let path: OutboxPath = items[key].path
    // A periodic inspection of a folder must not interrupt an attempt that has begun in the meantime.
    let isBusy: Bool =
      items[key].stage == .ready && table.rows(of: path).contains { $0.record.attempt != nil }
    guard items[key].stage != .archiving, !isBusy else { return }
    items[key].history.lastInspection = now
    items[key].history.cost = finding.cost
    switch finding.verdict {
    case .ready(let fingerprint, let size, let holders, let list, let unsettled):
      if items[key].history.isKept { keep(key, as: .copy) }
      items[key].history.unsettledPaths = unsettled
      items[key].identify(as: fingerprint, at: now)
      items[key].history.list = list
      items[key].stage = .ready
      items[key].size = size
      items[key].holders = holders
      advance(key, isFresh: true)
      // An item that settled slowly has missed its original burst, so it joins a burst when it becomes ready.
      let isLate: Bool =
        items[key].history.lastHint.take().map { now - $0 > OutboxLimits.longestBurstPause } ?? false
      changeBursts(of: path) {
        if isLate { $0.add(key, isFinished: true, at: now) } else { $0.stopWaiting(for: key) }
      }
    case .notYet(let fingerprint, let wait, let reason):
      items[key].identify(as: fingerprint, at: now)
      restartSettling(key, for: wait, delay: .note(reason))
    case .empty:
      keep(key, as: .toFill)
      // The factor limits rescanning to about 2% of the time.
      markEmpty(key, for: max(OutboxLimits.unwatchedScanInterval, finding.cost * 50))
    case .gone
    where path.queued != nil && (items[key].stage == .ready || items[key].history.version?.fingerprint != 0):
      // A queued source's disk may be back before its turn, so the item waits in the queue with version 0. No
      // offer can open that version, and the item fails if it is still missing then.
      apply(InspectionFinding(verdict: .ready(0, ItemSize(), holders: [])), of: key)
    case .gone:
      let ending = TransferEnding.failed("\"\(path)\" was queued, but is no longer there")
      for row in table.rows(of: path) where path.queued != nil { table.apply(.ended(ending), to: row) }
      remove(path)
    case .failed(let reason):
      warn(of: reason, key)
      items[key].identify(as: 0, at: now)
      restartSettling(key, for: items[key].nextBackoff(), delay: .note(reason))
    }
  }

  /// Releases the records of a kept folder that has nothing left to send, so that later files are addressed
  /// afresh. The folder is inspected again after `wait`.
  private func markEmpty(_ key: ItemKey, for wait: Duration) {
    addressing.release(items[key].path)
    items[key].history.version = nil
    items[key].history.list = nil
    restartSettling(key, for: wait, delay: nil)
  }

  /// Addresses the item, and tells its records whether it is ready. Starts archiving once every device has
  /// the item, unless it is a queued send. An ignored item's records are released.
  ///
  /// Calling this method is safe at any time. `isFresh` means that the item has just been inspected.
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
    var needsInspection: Bool = false
    for row in rows {
      // An outcome without a version must be tied to the item's current state. That needs a fresh inspection,
      // because inotify does not report changes deep inside a folder.
      guard isFresh || row.record.outcome == nil || row.record.outcomeVersion != 0 else {
        needsInspection = true
        continue
      }
      row.needsOwnOffer = item.needsOwnOffer(to: rows.count)
      table.apply(.ready(version, item.size), to: row)
    }
    if !item.holders.isEmpty { skipHolders(of: item, as: version, among: rows) }
    if item.path.queued == nil, rows.allSatisfy({ $0.record.outcome == .arrived }), !needsInspection {
      archiveWhenDue(key)
    } else if needsInspection {
      items.setTimer(for: key, at: now)
    } else if item.appearance.isFolder {
      let interval: Duration =
        item.history.isKept ? OutboxLimits.unwatchedScanInterval : OutboxLimits.watchedScanInterval
      items.setTimer(for: key, at: now + max(interval, item.history.cost * 50))
    }
  }

  /// Starts archiving a delivered item, or sets its timer if its writer may still reopen it.
  private func archiveWhenDue(_ key: ItemKey) {
    let history: ItemHistory = items[key].history
    if history.closes > 0, let settled = history.version?.since, now < settled + OutboxLimits.reopenTime {
      items.setTimer(for: key, at: settled + OutboxLimits.reopenTime)
      return
    }
    items[key].stage = .archiving
    let isLarge: Bool = items[key].size.sizeClass == QueueLimits.sizeClasses.count - 1
    archivals[isLarge ? 1 : 0].add(key)
  }

  /// Marks an item as delivered to the devices that it came from or was forwarded to. If no other device is
  /// left, the item is held instead. Records that have ended, or that the user has resumed from a hold, are
  /// left alone.
  private func skipHolders(of item: OutboxItem, as version: UInt128, among rows: [TransferRow]) {
    let skipped: [TransferRow] = rows.filter {
      $0.record.outcome == nil && !$0.record.wasAsked && item.holders.contains($0.record.flow.device)
    }
    let outcome: TransferRecord.Outcome =
      skipped.count < rows.count
      ? .arrived : .held("it came from that device, or has been there; `ferry resume` sends it anyway")
    for row in skipped { table.apply(.withheld(outcome, version: version), to: row) }
  }

  // MARK: Transfer updates

  private func apply(_ update: OwnerUpdate, of record: TransferRecord) {
    guard let path = record.item else { return }
    if path.queued != nil {
      // A queued send is an item only while its record is open.
      guard table.rows(of: path).contains(where: \.record.isOpen) else {
        remove(path)
        return
      }
      if items.key(of: path) == nil { apply(ItemNotice(queued: path, isFolder: record.size.entries > 1)) }
    }
    guard let key = items.key(of: path) else { return }
    guard case .stopped(let error) = update, items[key].stage == .ready else {
      advance(key)
      return
    }
    if record.bytes > items[key].furthest { items[key].retries = 0 }
    items[key].furthest = max(items[key].furthest, record.bytes)
    switch FailureKind(error) {
    case .sourceChanged:
      restartSettling(key, for: items[key].nextBackoff(), delay: .note("it changed while it was sent"))
    case .interrupted where record.wish == .pause || record.isPausedByPeer:
      advance(key)
    case .interrupted, .absent:
      // After a lost connection the item is queued again soon, because the courier has its own backoff.
      let delay: Duration =
        FailureKind.isLossOfConnection(error) ? KitLimits.firstRetry : items[key].nextBackoff()
      items.setTimer(for: key, at: now + delay)
    default:
      let reason: String = FerryError(error).message
      warn(of: reason, key)
      table.rows[record.id]?.record.delay = .note(reason)
      items.setTimer(for: key, at: now + items[key].nextBackoff())
    }
  }

  // MARK: Archiving results

  private func apply(_ result: ArchiveResult, of key: ItemKey) {
    let path: OutboxPath = items[key].path
    let newAppearance: ItemAppearance? = items[key].successor.take()
    switch result {
    case .moved where items[key].history.isKept:
      markEmpty(key, for: .zero)
    case .moved:
      remove(path)
    case .deferred(let reason):
      restartSettling(key, for: items[key].nextBackoff(), delay: .note(reason))
    case .failed(let reason):
      warn(of: reason, key)
      restartSettling(key, for: items[key].nextBackoff(), delay: .note(reason))
    case .impossible(let reason):
      let hold: String = "delivered, but it cannot move to Sent: \(reason)"
      if exchange(&items[key].lastFailure, with: hold) != hold {
        actions.append(.report(.warning("\"\(path)\" stays in the outbox. It was \(hold)")))
      }
      for row in table.rows(of: path) where row.record.outcome == .arrived {
        table.apply(.withheld(.held(hold), version: row.record.outcomeVersion), to: row)
      }
      restartSettling(key, for: .zero, delay: nil)
    }
    guard let newAppearance else { return }
    apply(
      ItemNotice(path: path, appearance: newAppearance, closes: 0, wasMovedIn: !newAppearance.looksMadeHere))
  }

  // MARK: After every event

  /// Handles the timers that are due, and starts as many inspections and archive moves as the work queues
  /// allow.
  private func startWork() {
    while let key = items.popTimer(dueBy: now) {
      let stages: [TransferRecord.Stage] =
        items[key].stage == .ready ? table.rows(of: items[key].path).map(\.record.stage) : []
      let isRunning: Bool = stages.contains { if case .running = $0 { true } else { false } }
      if stages.contains(.betweenAttempts) {
        advance(key)
      } else if items[key].stage != .archiving, !isRunning {
        inspections[items[key].appearance.isFolder ? 1 : 0].add(key)
      }
    }
    for index in 0...1 {
      while let keys = inspections[index].startGroup() {
        actions.append(.inspect(jobs(keys), areFolders: index == 1))
      }
      while let keys = archivals[index].startGroup() {
        actions.append(.archive(jobs(keys), areLarge: index == 1))
      }
    }
    table.areMoreComing = inspections[0].isBehind
  }

  private func readdress(_ change: (inout Addressees) -> Void) {
    guard addressing.change(change) else { return }
    for key in items.keys { advance(key) }
    // The records are saved at once. Otherwise, after a kill, the items could be addressed to different
    // devices.
    table.saveAll()
  }

  private func jobs(_ keys: [ItemKey]) -> [ItemJob] { keys.filter(items.contains).map(job) }

  private func job(_ key: ItemKey) -> ItemJob {
    ItemJob(
      key: key, path: items[key].path, history: items[key].history,
      devices: table.rows(of: items[key].path).filter { !$0.record.isReleased }.map(\.record.flow.device),
      isFolder: items[key].appearance.isFolder)
  }

  /// Warns that an item is waiting, unless `reason` repeats this item's last failure, or repeats the latest
  /// warning about any item within `OutboxLimits.watchedScanInterval`.
  private func warn(of reason: String, _ key: ItemKey) {
    guard exchange(&items[key].lastFailure, with: reason) != reason else { return }
    // A missing or full disk stops a thousand items for the same reason, which needs only one warning.
    if let lastWarning, lastWarning.reason == reason,
      now - lastWarning.time < OutboxLimits.watchedScanInterval
    {
      return
    }
    lastWarning = (reason, now)
    actions.append(.report(.warning("\"\(items[key].path)\" waits in the outbox: \(reason)")))
  }
}
