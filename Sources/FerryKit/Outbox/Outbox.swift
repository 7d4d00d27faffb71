import FerryHome
import NearbyPlatform
import NearbyResources

/// A folder that is a durable queue: finished items go to their devices, and move to Sent once every one
/// of those has them on disk.
package actor Outbox: Backlog {
  let service: Service
  let sent: SentFolder
  /// With links resolved, so that it is the same however the user spells it.
  let path: LocalPath
  private let ledger: OutboxLedger
  private let chosenPeer: PeerQuery?
  private(set) var folder: OutboxFolder
  var addressees: Addressees = Addressees()
  var table: [OutboxPath: OutboxItem] = [:]
  var lanes: [DeviceID: Lane] = [:]
  /// The unfinished downloads among the items, and when each was last written.
  private(set) var downloads: [OutboxPath: FileTime] = [:]
  var shortIDs: [String: OutboxPath] = [:]
  var isStopping: Bool = false
  /// Outcomes of an earlier run, until the first scan finds their items.
  private var stored: [OutboxPath: [String: Outcome]]
  private var unsaved: Set<OutboxPath> = []
  private let saveRequests: (stream: AsyncStream<Void>, continuation: AsyncStream<Void>.Continuation) =
    AsyncStream.makeStream(bufferingPolicy: .bufferingNewest(1))
  private var adviceGiven: Set<String> = []
  /// Resumed when the last job ends after `isStopping`.
  var onIdle: CheckedContinuation<Void, Never>?

  package init(_ service: Service) async throws {
    let settings: Settings = service.home.settings
    let sent: SentFolder = SentFolder(path: settings.sent) { service.report(.warning($0)) }
    self.service = service
    self.sent = sent
    chosenPeer = try settings.to.map(PeerQuery.init)
    (folder, path, ledger, stored) = try await onBlockingThreads {
      let folder: OutboxFolder = try OutboxFolder(at: settings.outbox)
      try Directory(creating: settings.sent).checkWritable()
      try settings.checkOutboxStandsApart()
      for name in try [nil] + folder.list().deviceFolders {
        do { try sent.recover(try name.map(folder.root.openDirectory) ?? folder.root) } catch {
          sent.warn("\(error)")
        }
      }
      let path: LocalPath = try settings.outbox.resolved()
      let ledger: OutboxLedger = try OutboxLedger(in: settings.state, for: path)
      return (folder, path, ledger, try ledger.load())
    }
    addressees.known = service.home.store.devices
    if let chosenPeer { addressees.chosen = .unresolved("looking for \(chosenPeer)") }
  }

  package nonisolated func describe(in status: inout ServiceStatus) {
    status.outbox = service.home.settings.outbox
  }

  package func run() async throws {
    let observer: OutboxObserver = OutboxObserver(folder, report: service.events.report)
    await withTaskGroup(of: Void.self) { group in
      group.addTask { try? await observer.run(for: self) }
      group.addTask {
        for await devices in self.service.home.store.changes { await self.readdress { $0.known = devices } }
      }
      group.addTask { for await _ in self.saveRequests.stream { await self.save() } }
      group.addTask { await self.resolveChosenPeer() }
    }
    isStopping = true
    for item in table.values { for leg in item.legs.values { leg.stop() } }
    if lanes.values.contains(where: { $0.jobs > 0 }) { await withCheckedContinuation { onIdle = $0 } }
    await save()
  }

  // MARK: What lies in the folder

  /// Takes in one look at an item; `closes` is nil if a scan made it and not a hint.
  func notice(_ item: OutboxPath, _ status: FileStatus?, closes: Int?) {
    // Moving an item to Sent, and perhaps back, raises hints of its own. It is looked at again afterwards.
    guard table[item]?.isRetiring != true else { return }
    guard let status else { return forget(item) }
    var entry: OutboxItem = table[item] ?? OutboxItem(status)
    let hasChanged: Bool = table[item] == nil || entry.stamp != status.stamp
    entry.outcomes = stored.removeValue(forKey: item) ?? entry.outcomes
    entry.stamp = status.stamp
    entry.isFolder = status.kind == .directory
    let rules: OutboxRules = service.home.settings.outboxRules
    entry.ignoredBecause = rules.reasonToIgnore(item.name, status)
    if matchesAnyGlob(item.name, rules.unfinished) { downloads[item] = status.modified }
    if let closes, hasChanged || closes > 0 {
      entry.history.lastHint = .now
      entry.history.closes += closes
    }
    if table[item] != nil, hasChanged { entry.outcomes[OutboxItem.anyDevice] = nil }
    table[item] = entry
    if hasChanged || closes ?? 0 > 0 {
      schedule(item, interrupting: hasChanged)
    } else if closes == nil, entry.isDueForLook {
      schedule(item, interrupting: false)
    }
  }

  func reconcile(with listing: OutboxFolder.Listing, of folder: OutboxFolder) {
    self.folder = folder
    for item in table.keys where listing.items[item] == nil { notice(item, nil, closes: nil) }
    // The oldest drop goes first.
    for (item, status) in listing.items.sorted(by: { $0.value.changed < $1.value.changed }) {
      notice(item, status, closes: nil)
    }
    for item in stored.keys { requestSave(of: item) }
    stored = [:]
  }

  func forget(_ item: OutboxPath) {
    guard let entry = table.removeValue(forKey: item) else { return }
    downloads[item] = nil
    for leg in entry.legs.values { leg.stop() }
    if !entry.outcomes.isEmpty { requestSave(of: item) }
    // A dictionary never shrinks by itself.
    if table.isEmpty { (table, shortIDs) = ([:], [:]) }
  }

  // MARK: Where it goes

  /// Says once, not once for each of a thousand files, why items cannot go.
  func advise(_ advice: String, about item: OutboxPath) {
    if adviceGiven.insert(advice).inserted {
      service.report(.warning("\"\(item)\" waits in the outbox: \(advice)"))
    }
  }

  private func readdress(_ change: (inout Addressees) -> Void) {
    let before: [DeviceID: String] = addressees.standings
    let hadChosen: Bool = addressees.hasChosen
    change(&addressees)
    // A newly remembered address changes nothing here.
    guard addressees.standings != before || addressees.hasChosen != hadChosen else { return }
    adviceGiven = []
    for item in table.keys { schedule(item, interrupting: false) }
  }

  private func resolveChosenPeer() async {
    guard let chosenPeer else { return }
    while !Task.isCancelled {
      do {
        let destination: Destination = try await service.resolver.resolve(
          chosenPeer, timeout: nil)
        return readdress { $0.chosen = .destination(destination) }
      } catch {
        guard !Task.isCancelled else { return }
        let reason: String = FerryError(error).message
        addressees.chosen = .unresolved(reason)
        if adviceGiven.insert(reason).inserted { service.report(.warning("the outbox waits: \(reason)")) }
        try? await Task.sleep(for: OutboxLimits.writerPoll)
      }
    }
  }

  // MARK: Remembering

  func requestSave(of item: OutboxPath) {
    unsaved.insert(item)
    saveRequests.continuation.yield()
  }

  private func save() async {
    let changes: [OutboxPath: [String: Outcome]] = Dictionary(
      uniqueKeysWithValues: unsaved.map { ($0, table[$0]?.outcomes ?? [:]) })
    unsaved = []
    guard !changes.isEmpty else { return }
    do {
      try await onBlockingThreads { [ledger] in try ledger.save(changes) }
    } catch {
      unsaved.formUnion(changes.keys)
      service.report(.warning("\(error)"))
    }
  }
}
