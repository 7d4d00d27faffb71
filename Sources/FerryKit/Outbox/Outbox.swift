import FerryHome
import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// A folder that is a durable queue: finished items go to their devices, and move to Sent once every one
/// of those has them on disk.
///
/// `OutboxScheduler` decides. This only does what it says, and tells it what came of that.
final class Outbox: TransferOwner {
  let settings: Settings
  private let service: Service
  private let registry: TransferRegistry
  private let anchor: AnchoredFolder
  private let view: Locked<OutboxWatcher.View>
  private let sent: SentFolder
  private let ledger: OutboxLedger
  private let loopGuard: LoopGuard
  private let chosenPeer: PeerQuery?
  /// It is used only inside the registry's `update` or `read`.
  private let scheduler: Locked<OutboxScheduler>
  /// Set from `restore` until `run`. The scheduler's actions wait for as long.
  private let idleWatcher = Locked<(watcher: OutboxWatcher, nextScan: ContinuousClock.Instant)?>(nil)
  private let isRunning = Locked(false)
  /// Whether a `ferry send` has taken over a queued send, which comes back if that command is killed.
  private let hasLentSends = Watched(false)
  private let alarm = Alarm()
  private let work = TaskQueue()
  private let saves = TaskQueue(width: 1)

  /// Blocks.
  init(_ settings: Settings, in service: Service) throws {
    self.settings = settings
    self.service = service
    registry = service.transfers
    let warn: @Sendable (String) -> Void = { service.report(.warning($0)) }
    chosenPeer = try settings.to.map(PeerQuery.init)
    anchor = AnchoredFolder(settings.outbox, notes: settings.state)
    let absence: AnchoredFolder.DiskGone? = anchor.absence
    let folder: OutboxFolder? = absence == nil ? try OutboxFolder(anchor, rules: settings.outboxRules) : nil
    view = Locked(OutboxWatcher.View(folder: folder))
    sent = SentFolder(
      AnchoredFolder(settings.sent, notes: settings.state),
      retention: try SentRetention(settings, report: service.events.report), warn: warn)
    if let gone = sent.anchor.absence { warn("\(gone)") } else { try sent.anchor.open().checkWritable() }
    let path: LocalPath = try absence?.folder ?? settings.outbox.resolved()
    try settings.checkApart(outboxAt: path)
    ledger = OutboxLedger(database: try OutboxLedger.open(in: settings.state, warn: warn), outbox: path)
    loopGuard = LoopGuard(settings, database: ledger.database, warn: warn)
    try loopGuard.forgetOld()
    let kept: [OutboxPath: Keeping] = try ledger.keptFolders()
    let addressees = Addressees(known: service.home.store.devices, to: chosenPeer)
    scheduler = registry.update {
      Locked(
        OutboxScheduler(of: path, rules: settings.outboxRules, addressees: addressees, kept: kept, in: $0))
    }
  }

  /// Takes over the stored records, and gives a record to each item that lacks one.
  func restore() async throws {
    registry.records.outbox.withLock { $0 = ledger.outbox }
    registry.parts.withLock { $0.outbox = self }
    try await registry.load(.outbox)
    let earlier: String?? = try await onBlockingThreads { [ledger] in
      try OutboxLedger.outboxes(in: ledger.database)[ledger.outbox]
    }
    if settings.to != nil, earlier != settings.to {
      registry.update { _ in scheduler.withLock { $0.addressing.overruleLooseItems() } }
      await registry.flush()
    }
    try await onBlockingThreads { [self] in
      if earlier != .some(settings.to) { try ledger.setChosen(settings.to) }
      var watcher = OutboxWatcher(
        anchor, rules: settings.outboxRules, home: service.home, view: view, sent: sent,
        known: { self.known },
        tell: { self.handle($0) })
      watcher.migrationTime = try ledger.migrationTime() ?? .min
      let nextScan: ContinuousClock.Instant = watcher.scan()
      idleWatcher.withLock { $0 = (watcher, nextScan) }
    }
    await reload()
  }

  private var known: OutboxWatcher.Known {
    registry.read { table in
      OutboxWatcher.Known(
        waiting: table.items.filter { $0.queued == nil },
        keptFolders: scheduler.withLock { Array($0.kept.keys) })
    }
  }

  /// Works until cancelled, and then leaves its records in the store.
  @Sendable func run() async {
    isRunning.withLock { $0 = true }
    handle(.timerFired)
    await withDiscardingTaskGroup { group in
      group.addTask { try? await self.watch() }
      group.addTask { try? await self.alarm.run { self.handle(.timerFired) } }
      group.addTask {
        for await devices in self.registry.store.changes { self.handle(.devicesChanged(devices)) }
      }
      group.addTask { try? await self.awaitLentSends() }
      if let retention = sent.retention { group.addTask { try? await retention.run() } }
      guard let chosenPeer else { return }
      group.addTask { await self.service.follow(chosenPeer) { self.handle(.resolved($0)) } }
    }
    await close()
  }

  func close() async {
    await work.stop()
    await saves.finish()
    registry.parts.withLock { $0.outbox = nil }
    registry.update { table in
      isRunning.withLock { $0 = false }
      table.items.flatMap(table.rows).forEach(table.unload)
      table.areMoreComing = false
    }
    await registry.flush()
    // Its lock must not wait for the last reference to go: another outbox may be about to open.
    idleWatcher.withLock { $0 = nil }
    view.withLock { $0.folder = nil }
  }

  func describe(in report: inout StatusReport, limit: Int) {
    registry.read { _ in scheduler.withLock { $0.describe(in: &report, limit: limit) } }
  }

  /// Takes up the known devices, and what `ferry send` has queued or taken over.
  func reload() async {
    handle(.devicesChanged(registry.store.devices))
    let locks: QueueLocks = registry.records.locks
    guard locks.claimQueuedSends() else { return }
    let lent = Locked<Set<TransferID>>([])
    do {
      try await registry.load(.sends()) { record in
        guard record.item != nil else { return false }
        guard locks.isClaimed(record.id) else { return true }
        lent.withLock { _ = $0.insert(record.id) }
        return false
      }
    } catch {
      service.report(.warning("the queued sends cannot be read: \(error)"))
    }
    let (gone, new, open): ([OutboxPath], [OutboxPath], [OutboxPath]) = registry.update { table in
      let rows: [TransferRow] = lent.withLock { $0 }.compactMap { table.rows[$0] }
      rows.forEach(table.unload)
      let open: [TransferRecord] = table.items.filter { $0.queued != nil }.flatMap(table.rows).map(\.record)
        .filter(\.isOpen)
      let paths: [OutboxPath] = open.sorted { $0.rank < $1.rank }.compactMap(\.item)
      return (
        rows.compactMap(\.record.item),
        scheduler.withLock { scheduler in paths.filter { scheduler.items.key(of: $0) == nil } }, paths
      )
    }
    hasLentSends.set(lent.withLock { !$0.isEmpty })
    await onBlockingThreads { [self] in
      var finder = ItemFinder(nil)
      let notices: [ItemNotice] = new.map {
        ItemNotice(queued: $0, isFolder: (try? finder.status(of: $0))?.kind == .directory)
      }
      handle(.noticed(gone.map { ItemNotice(path: $0) } + notices))
      // What is queued now may come from a card that has taken the place of an earlier one.
      let disks: [Disk?: [OutboxPath]] = Dictionary(grouping: open, by: \.queued?.disk)
      handle(.doubted(disks.filter { $0.key?.isMounted == false }.flatMap(\.value)))
    }
  }

  private func awaitLentSends() async throws {
    while true {
      try await hasLentSends.wait { $0 }
      try await Task.sleep(for: OutboxLimits.claimPoll)
      await reload()
    }
  }

  private func watch() async throws {
    try await onBlockingThreads { [idleWatcher] in
      guard var idle = idleWatcher.withLock({ $0.take() }) else { return }
      try await idle.watcher.run(until: idle.nextScan)
    }
  }

  // MARK: As the owner of its items' transfers

  /// The device waits meanwhile, so a long list is read by two threads.
  func open(_ records: [TransferRecord]) async -> [Result<Resource, any Error>] {
    let jobs: [ItemJob?] = registry.read { _ in scheduler.withLock { records.map($0.job) } }
    return await onBlockingThreads { [self] in
      guard jobs.count > QueueLimits.fewItems else { return reopen(jobs[...]) }
      async let front: [Result<Resource, any Error>] = reopen(jobs[..<(jobs.count / 2)])
      let back: [Result<Resource, any Error>] = reopen(jobs[(jobs.count / 2)...])
      return await front + back
    }
  }

  func takeBack(_ transfers: [(record: TransferRecord, handback: Handback)]) {
    handle(.handedBack(transfers))
  }

  private func reopen(_ jobs: ArraySlice<ItemJob?>) -> [Result<Resource, any Error>] {
    var inspector = Inspector(view.withLock { $0 }, rules: settings.outboxRules)
    return jobs.map { job in
      guard let job, let tree = inspector.reopen(job) else {
        return .failure(NearbyError(.sourceChanged, "it has changed since it was queued"))
      }
      warnIfSymlink(tree)
      return .success(Resource(tree))
    }
  }

  /// Dragging with the wrong key held, like `ln -s`, drops a link where a copy was meant.
  private func warnIfSymlink(_ item: SourceTree) {
    guard item.manifest[0].kind == .link,
      case let target = LocalPath(bytes: item.manifest.symlinkTarget(of: 0)),
      target.isAbsolute || target.components.count > 1
    else { return }
    sent.warn(
      "\"\(printable(item.manifest.name(of: 0)))\" is a link, so the link goes and not \"\(target)\". "
        + "To send a file from where it lies, use `ferry send --queue`.")
  }

  // MARK: Events in, actions out

  /// Actions start under the table's lock, and so in its order. None of them waits.
  private func handle(_ event: OutboxEvent) {
    registry.update { _ in
      scheduler.withLock { scheduler in
        scheduler.handle(event)
        guard isRunning.withLock({ $0 }) else { return }
        exchange(&scheduler.actions, with: []).forEach(start)
        alarm.set(scheduler.items.nextTimer)
      }
    }
  }

  private func start(_ action: OutboxAction) {
    switch action {
    case .inspect(let jobs, let areFolders):
      onDisk { [self] in
        var inspector = Inspector(view.withLock { $0 }, rules: settings.outboxRules)
        let loopGuard: LoopGuard? = loopGuard.isInUse ? loopGuard : nil
        let findings: [(ItemKey, InspectionFinding)] = jobs.map {
          ($0.key, inspector.inspect($0, loopGuard: loopGuard))
        }
        return Task.isCancelled ? nil : .inspected(findings, areFolders: areFolders)
      }
    case .retire(let jobs, let areLarge):
      onDisk { [self] in
        // Once an item has left, nothing would make up for a line that the history lacks.
        await registry.flush()
        return .retired(await retire(jobs), areLarge: areLarge)
      }
    case .setKept(let keeping, let item):
      saves.add { [ledger, sent] in
        do { try await onBlockingThreads { try ledger.setKept(keeping, item) } } catch {
          sent.warn("that \"\(item)\" is a kept folder will be forgotten at a restart: \(error)")
        }
      }
    case .notify(let notice):
      service.notifier.show(notice)
    case .report(let event):
      service.report(event)
    }
  }

  private func onDisk(_ job: @escaping @Sendable () async -> OutboxEvent?) {
    work.add { await onBlockingThreads { if let event = await job() { self.handle(event) } } }
  }

  private func retire(_ jobs: [ItemJob]) async -> [(key: ItemKey, result: Retirement)] {
    let folder: OutboxFolder? = view.withLock { $0.folder }
    let loopGuard: LoopGuard? = loopGuard.isInUse ? loopGuard : nil
    var results: [(key: ItemKey, result: Retirement)] = []
    for group in Dictionary(grouping: jobs, by: \.path.folder).values {
      let moves: [Retirement] = await sent.retire(
        group, from: folder, exclude: settings.outboxRules.exclude, loopGuard: loopGuard)
      results += zip(group, moves).map { ($0.key, $1) }
    }
    return results
  }
}
