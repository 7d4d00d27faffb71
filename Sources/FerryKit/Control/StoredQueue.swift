import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// The stored transfers that no running command has loaded. `ControlClient` uses it to list and steer them
/// like running transfers.
///
/// It has a service's transfer table and outbox scheduler, but nothing that sends or receives. A caller that
/// changes it must do so inside `QueueLocks.takingTurns`.
struct StoredQueue {
  let registry: TransferRegistry
  private let home: Home
  private let warn: @Sendable (String) -> Void
  private var scheduler: Locked<OutboxScheduler>?

  init(_ home: Home, isReadOnly: Bool, warn: @escaping @Sendable (String) -> Void) {
    self.home = home
    self.warn = warn
    registry = TransferRegistry(home, isReadOnly: isReadOnly) {
      if case .warning(let message) = $0 { warn(message) }
    }
  }

  /// Loads the records and outbox items that none of the running `services` is responsible for, and notes why
  /// each of them is waiting.
  mutating func load(beside services: [ServiceStatus]) async throws {
    try await loadRecords(beside: services)
    let isWatched: Bool = services.contains { $0.outbox != nil }
    if !isWatched, let outbox = try? home.settings.outbox.resolved() { try await load(outbox: outbox) }
    let orders: [SendOrder] = registry.read { $0.items.compactMap(\.queued) }
    let absences: [Disk?: String?] = await onBlockingThreads {
      Dictionary(grouping: orders, by: \.disk).mapValues { $0[0].absenceOfDisk }
    }
    registry.update { table in
      for row in table.rows.values where row.record.isOpen && row.record.delay ?? .settling == .settling {
        guard let item = row.record.item else { continue }
        let reason: String =
          item.queued == nil ? "nothing watches the outbox" : "it is queued, and nothing sends it"
        let absence: String? = absences[item.queued?.disk] ?? nil
        row.record.delay = .note(absence ?? "\(reason); start `ferry run`")
      }
    }
  }

  func describe(in report: inout StatusReport, limit: Int) {
    registry.read { table in
      table.describe(in: &report, limit: limit)
      scheduler?.withLock { $0.describe(in: &report, limit: limit) }
    }
  }

  /// Stores the recipients of each item in every outbox that no command watches. It must run before the known
  /// devices change, because that change could redirect the items.
  static func fixAddressees(in home: Home) async throws {
    try await QueueLocks(in: home.settings.state).takingTurns {
      let watched: [LocalPath] = try await ControlClient(home).services().compactMap {
        try? $0.outbox?.resolved()
      }
      let known: [LocalPath] = try await onBlockingThreads {
        try ledger(of: home) { _ in }.map { Array(try OutboxLedger.outboxes(in: $0).keys) } ?? []
      }
      for outbox in Set(known + [try? home.settings.outbox.resolved()].compactMap { $0 }).subtracting(watched)
      {
        var queue = StoredQueue(home, isReadOnly: false) { _ in }
        try await queue.load(outbox: outbox)
        await queue.registry.close()
        try queue.registry.records.checkLastSave()
      }
    }
  }

  /// Cancels the stored transfers of each device that is in `trusted` but is not trusted any more, as a
  /// running service would.
  static func cancelTransfersOfDevices(once trusted: Set<DeviceID>, in home: Home) async throws {
    guard !trusted.isSubset(of: home.store.trusted.map(\.id)) else { return }
    try await QueueLocks(in: home.settings.state).takingTurns {
      let queue = StoredQueue(home, isReadOnly: false) { _ in }
      try await queue.loadRecords(beside: try await ControlClient(home).services())
      queue.registry.update { table in
        table.trusted = trusted
        table.adopt(home.store.devices)
      }
      await queue.registry.close()
      try queue.registry.records.checkLastSave()
    }
  }

  private func loadRecords(beside services: [ServiceStatus]) async throws {
    let isWatched: Bool = services.contains { $0.outbox != nil }
    // Only open records are loaded. A cancelled record that waits to be acknowledged cannot be steered.
    try await registry.load(.sends()) { [locks = registry.records.locks] in
      $0.isOpen && ($0.item == nil || !isWatched) && !locks.isClaimed($0.id)
    }
    guard !services.contains(where: { $0.inbox != nil }) else { return }
    try await registry.load(.offers) { record in !services.contains { $0.soleSender == record.flow.device } }
  }

  /// Lists an outbox that no command watches, and gives each of its items a record as a service would.
  private mutating func load(outbox: LocalPath) async throws {
    let rules: OutboxRules = home.settings.outboxRules
    let isOwn: Bool = outbox == (try? home.settings.outbox.resolved())
    let found: (listing: OutboxFolder.Listing, emptyFolders: [OutboxPath: KeptFolderKind], chosen: String?)? =
      try await onBlockingThreads { [home, warn] in
        guard let folder = try? OutboxFolder(lookingAt: outbox, rules: rules),
          let listing = try? folder.list(), !listing.items.isEmpty
        else { return nil }
        guard let database = try Self.ledger(of: home, warn: warn) else { return (listing, [:], nil) }
        var finder = ItemFinder(folder)
        let emptyFolders: [OutboxPath: KeptFolderKind] = try OutboxLedger(database: database, outbox: outbox)
          .keptFolders()
          .filter {
            (try? finder.folder(holding: $0.key)?.scan($0.key.name).files.isEmpty) == true
          }
        return (listing, emptyFolders, try OutboxLedger.outboxes(in: database)[outbox] ?? nil)
      }
    guard let (listing, emptyFolders, chosen) = found else { return }
    let to: String? = (isOwn ? home.settings.to : nil) ?? chosen
    let addressees = Addressees(known: home.store.devices, to: try to.map(PeerQuery.init))
    let excluded = ExcludePatterns(rules.exclude)
    let notices: [ItemNotice] = listing.items.sorted { $0.status.changed < $1.status.changed }.map {
      ItemNotice(
        path: $0.path,
        appearance: ItemAppearance(
          of: outbox.appending($0.path.bytes), $0.status, rules: rules, excluded: excluded))
    }
    registry.records.outbox.withLock { $0 = outbox }
    try await registry.load(.outbox)
    scheduler = registry.update { table in
      let scheduler = OutboxScheduler(
        of: outbox, rules: rules, addressees: addressees, kept: emptyFolders, in: table)
      scheduler.handle(.listed(notices, unread: Set(listing.unread.keys)))
      return Locked(scheduler)
    }
  }

  /// Opens the outbox's database, or returns nil if no outbox has ever been watched. The call blocks.
  private static func ledger(of home: Home, warn: @escaping @Sendable (String) -> Void) throws -> Database? {
    guard OutboxLedger.exists(in: home.settings.state) else { return nil }
    return try OutboxLedger.open(in: home.settings.state, warn: warn)
  }
}
