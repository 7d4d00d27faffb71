import FerryHome
import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// A folder that works as a durable queue: each settled item is sent to its devices, and is archived to Sent
/// once all of them have it on disk.
///
/// `OutboxService` calls `restore` and then `run`. `OutboxScheduler` makes all decisions, and this class
/// performs the scheduler's actions and reports their results as events.
final class Outbox: TransferOwner {
  let settings: Settings
  private let service: Service
  private let registry: TransferRegistry
  private let anchor: AnchoredFolder
  private let view: Locked<OutboxWatcher.View>
  private let sent: SentFolder
  private let ledger: OutboxLedger
  private let loopGuard: LoopGuard
  /// The device or group that `--to` names, if the option was given.
  private let chosenPeer: PeerQuery?
  /// The outbox's state machine. It uses the `TransferTable`, so it must only be used inside the registry's
  /// `update` or `read`.
  private let scheduler: Locked<OutboxScheduler>
  /// The watcher that `restore` has prepared, with the time of its next scan, until `run` takes it.
  private let idleWatcher = Locked<(watcher: OutboxWatcher, nextScan: ContinuousClock.Instant)?>(nil)
  /// Whether `run` is active. Until then, the scheduler's actions accumulate and are not started.
  private let isRunning = Locked(false)
  /// Whether a running `ferry send` has claimed a queued send. The outbox then polls, so that it can take the
  /// send back if that command is killed.
  private let hasClaimedSends = Watched(false)
  private let alarm = Alarm()
  private let work = TaskQueue()
  private let saves = TaskQueue(width: 1)

  /// Opens and locks the outbox, and checks the Sent folder. A disk that is not mounted is no error. This
  /// call blocks.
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
      retention: try Retention(settings, report: service.events.report), warn: warn)
    if let gone = sent.anchor.absence { warn("\(gone)") } else { try sent.anchor.open().checkWritable() }
    let path: LocalPath = try absence?.folder ?? settings.outbox.resolved()
    try settings.checkApart(outboxAt: path)
    ledger = OutboxLedger(database: try OutboxLedger.open(in: settings.state, warn: warn), outbox: path)
    loopGuard = LoopGuard(settings, database: ledger.database, warn: warn)
    try loopGuard.forgetOld()
    let kept: [OutboxPath: KeptFolderKind] = try ledger.keptFolders()
    let addressees = Addressees(known: service.home.store.devices, to: chosenPeer)
    scheduler = registry.update {
      Locked(
        OutboxScheduler(of: path, rules: settings.outboxRules, addressees: addressees, kept: kept, in: $0))
    }
  }

  /// Loads the outbox's stored records, and scans the folder to create a record for each new item.
  func restore() async throws {
    registry.records.outbox.withLock { $0 = ledger.outbox }
    registry.parts.withLock { $0.outbox = self }
    try await registry.load(.outbox)
    // The outer optional is nil if this outbox has never been watched.
    let previousTo: String?? = try await onBlockingThreads { [ledger] in
      try OutboxLedger.outboxes(in: ledger.database)[ledger.outbox]
    }
    if settings.to != nil, previousTo != settings.to {
      registry.update { _ in scheduler.withLock { $0.addressing.overruleLooseItems() } }
      await registry.flush()
    }
    try await onBlockingThreads { [self] in
      if previousTo != .some(settings.to) { try ledger.setChosen(settings.to) }
      var watcher = OutboxWatcher(
        anchor, rules: settings.outboxRules, home: service.home, view: view, sent: sent,
        known: { self.known },
        emit: { self.handle($0) })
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

  /// Watches the outbox and sends its items until the task is cancelled. Then closes the outbox.
  @Sendable func run() async {
    isRunning.withLock { $0 = true }
    handle(.timerFired)
    await withDiscardingTaskGroup { group in
      group.addTask { try? await self.watch() }
      group.addTask { try? await self.alarm.run { self.handle(.timerFired) } }
      group.addTask {
        for await _ in self.registry.store.changes { self.followDevices() }
      }
      group.addTask { try? await self.pollClaimedSends() }
      if let retention = sent.retention { group.addTask { try? await retention.run() } }
      guard let chosenPeer else { return }
      group.addTask { await self.service.follow(chosenPeer) { self.handle(.resolved($0)) } }
    }
    await close()
  }

  /// Stops inspecting and archiving, unloads the outbox's records from memory, and releases the lock on the
  /// outbox. The records stay in the database.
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
    // The folder is closed here to release its lock, because another `Outbox` may open it before this one is
    // freed.
    idleWatcher.withLock { $0 = nil }
    view.withLock { $0.folder = nil }
  }

  func describe(in report: inout StatusReport, limit: Int) {
    registry.read { _ in scheduler.withLock { $0.describe(in: &report, limit: limit) } }
  }

  /// Reloads the known devices and, unless another command already sends them, the queued sends. Queued sends
  /// that a running `ferry send` has claimed are unloaded.
  func reload() async {
    followDevices()
    let locks: QueueLocks = registry.records.locks
    guard locks.claimQueuedSends() else { return }
    let claimed = Locked<Set<TransferID>>([])
    do {
      try await registry.load(.sends()) { record in
        guard record.item != nil else { return false }
        guard locks.isClaimed(record.id) else { return true }
        claimed.withLock { _ = $0.insert(record.id) }
        return false
      }
    } catch {
      service.report(.warning("the queued sends cannot be read: \(error)"))
    }
    let (gone, new, open): ([OutboxPath], [OutboxPath], [OutboxPath]) = registry.update { table in
      let claimedRows: [TransferRow] = claimed.withLock { $0 }.compactMap { table.rows[$0] }
      claimedRows.forEach(table.unload)
      let queuedRows: [TransferRow] = table.items.filter { $0.queued != nil }.flatMap(table.rows)
      let openRecords: [TransferRecord] = queuedRows.map(\.record).filter(\.isOpen)
      let openPaths: [OutboxPath] = openRecords.sorted { $0.rank < $1.rank }.compactMap(\.item)
      let newPaths: [OutboxPath] = scheduler.withLock { scheduler in
        openPaths.filter { scheduler.items.key(of: $0) == nil }
      }
      return (claimedRows.compactMap(\.record.item), newPaths, openPaths)
    }
    hasClaimedSends.set(claimed.withLock { !$0.isEmpty })
    await onBlockingThreads { [self] in
      var finder = ItemFinder(nil)
      let notices: [ItemNotice] = new.map {
        ItemNotice(queued: $0, isFolder: (try? finder.status(of: $0))?.kind == .directory)
      }
      handle(.noticed(gone.map { ItemNotice(path: $0) } + notices))
      // A new send may come from a disk that has replaced an earlier disk, so sends from unmounted disks are
      // inspected again.
      let disks: [Disk?: [OutboxPath]] = Dictionary(grouping: open, by: \.queued?.disk)
      handle(.mayHaveChanged(disks.filter { $0.key?.isMounted == false }.flatMap(\.value)))
    }
  }

  /// Passes the known devices to the scheduler. The table gets them first, so that a queued send to a device
  /// that is no longer trusted is cancelled, and not merely postponed by the scheduler.
  private func followDevices() {
    let devices: [Device] = registry.update { table in
      let devices: [Device] = registry.store.devices
      table.adopt(devices)
      return devices
    }
    handle(.devicesChanged(devices))
  }

  private func pollClaimedSends() async throws {
    while true {
      try await hasClaimedSends.wait { $0 }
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

  // MARK: TransferOwner

  /// Scans the records' items again for an offer. The receiver is waiting, so a long list is split over two
  /// threads.
  func open(_ records: [TransferRecord]) async -> [Result<Resource, any Error>] {
    let jobs: [(id: ResourceID, job: ItemJob?)] = registry.read { _ in
      scheduler.withLock { scheduler in records.map { ($0.resource, scheduler.job(for: $0)) } }
    }
    return await onBlockingThreads { [self] in
      guard jobs.count > QueueLimits.fewItems else { return reopen(jobs[...]) }
      async let front: [Result<Resource, any Error>] = reopen(jobs[..<(jobs.count / 2)])
      let back: [Result<Resource, any Error>] = reopen(jobs[(jobs.count / 2)...])
      return await front + back
    }
  }

  func receiveUpdates(_ transfers: [(record: TransferRecord, update: OwnerUpdate)]) {
    handle(.transfersUpdated(transfers))
  }

  private func reopen(_ jobs: ArraySlice<(id: ResourceID, job: ItemJob?)>) -> [Result<Resource, any Error>] {
    var inspector = Inspector(view.withLock { $0 }, rules: settings.outboxRules)
    return jobs.map { id, job in
      guard let job, let tree = inspector.reopen(job) else {
        return .failure(NearbyError(.sourceChanged, "it has changed since it was queued"))
      }
      warnIfSymlink(tree)
      return .success(Resource(tree, id: id))
    }
  }

  /// Warns if an item is a symlink whose target is more than a bare name. A drag with the wrong modifier key
  /// creates a symlink where the user meant a copy.
  private func warnIfSymlink(_ item: SourceTree) {
    guard item.manifest[0].kind == .link,
      case let target = LocalPath(bytes: item.manifest.symlinkTarget(of: 0)),
      target.isAbsolute || target.components.count > 1
    else { return }
    sent.warn(
      "\"\(printable(item.manifest.name(of: 0)))\" is a symlink, so the symlink goes and not \"\(target)\". "
        + "To send a file from where it lies, use `ferry send --queue`.")
  }

  // MARK: Events in, actions out

  /// Passes an event to the scheduler, and starts the resulting actions if `run` is active. Actions start
  /// under the registry's lock, which keeps them in order, so starting an action must never wait.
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
      startDiskWork { [self] in
        var inspector = Inspector(view.withLock { $0 }, rules: settings.outboxRules)
        let loopGuard: LoopGuard? = loopGuard.isInUse ? loopGuard : nil
        let findings: [(ItemKey, InspectionFinding)] = jobs.map {
          ($0.key, inspector.inspect($0, loopGuard: loopGuard))
        }
        return Task.isCancelled ? nil : .inspected(findings, areFolders: areFolders)
      }
    case .archive(let jobs, let areLarge):
      startDiskWork { [self] in
        // The history is stored first, because nothing could restore a lost line once the item has left the
        // outbox.
        await registry.flush()
        return .archived(await archive(jobs), areLarge: areLarge)
      }
    case .setKept(let kind, let item):
      saves.add { [ledger, sent] in
        do {
          try await onBlockingThreads { try ledger.setKept(kind, item) }
        } catch {
          sent.warn("that \"\(item)\" is a kept folder will be forgotten at a restart: \(error)")
        }
      }
    case .notify(let notice):
      service.notifier.show(notice)
    case .report(let event):
      service.report(event)
    }
  }

  /// Runs `job` on the blocking threads, and passes the event that it returns to the scheduler.
  private func startDiskWork(_ job: @escaping @Sendable () async -> OutboxEvent?) {
    work.add { await onBlockingThreads { if let event = await job() { self.handle(event) } } }
  }

  private func archive(_ jobs: [ItemJob]) async -> [(key: ItemKey, result: ArchiveResult)] {
    let folder: OutboxFolder? = view.withLock { $0.folder }
    let loopGuard: LoopGuard? = loopGuard.isInUse ? loopGuard : nil
    var results: [(key: ItemKey, result: ArchiveResult)] = []
    for group in Dictionary(grouping: jobs, by: \.path.folder).values {
      let moves: [ArchiveResult] = await sent.archive(
        group, from: folder, exclude: settings.outboxRules.exclude, loopGuard: loopGuard)
      results += zip(group, moves).map { job, result in (job.key, result) }
    }
    return results
  }
}
