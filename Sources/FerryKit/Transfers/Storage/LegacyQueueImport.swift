import FerryHome
import FoundationEssentials
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// Converts the transfers that versions 0.1 and 0.2 stored, in four tables of two databases, into records.
///
/// `RecordStore` runs the import before each read. The importing transaction also drops the `sends` table of
/// ferry.db, so the import is pending exactly while that table exists. All methods block.
struct LegacyQueueImport {
  private typealias Import = (record: TransferRecord, peer: String, scope: [UInt8])

  private let home: Home
  private let warn: @Sendable (String) -> Void
  private let table: TransferTable

  init(of home: Home, warn: @escaping @Sendable (String) -> Void) {
    self.home = home
    self.warn = warn
    table = TransferTable(of: DeviceID(home.id), at: .now, date: 0)
  }

  func importOnce() throws {
    let findSendsTable: String = "SELECT 1 FROM sqlite_master WHERE name = 'sends'"
    guard try !home.store.database.query(findSendsTable).isEmpty else { return }
    let hasLedger: Bool = OutboxLedger.exists(in: home.settings.state)
    let ledger: Database? = hasLedger ? try OutboxLedger.open(in: home.settings.state, warn: warn) : nil
    try home.store.database.transaction(durable: hasLedger) { connection in
      // Another command may have done the import since the first check.
      guard try !connection.query(findSendsTable).isEmpty else { return }
      var imports: [Import] = try ledger.map { try outboxItems(in: $0) + queuedSends(in: $0) } ?? []
      imports += try interruptedSends(in: connection)
      for (record, peer, scope) in imports {
        try RecordStore.insert(record, peer: peer, scope: scope, in: connection)
      }
      try RecordStore.write(table.pauses, in: connection)
      try connection.execute("DROP TABLE sends")
    }
    try ledger?.transaction { connection in
      for name in ["items", "outcomes", "queued"] { try connection.execute("DELETE FROM \(name)") }
    }
  }

  /// Converts the stored outbox items and pauses. The old versions kept pauses for each outbox, so the pauses
  /// of the first outbox that has any become the pauses of the home.
  private func outboxItems(in ledger: Database) throws -> [Import] {
    for row in try ledger.query(
      "SELECT is_paused, pause_exceptions FROM outboxes WHERE is_paused OR pause_exceptions != '' LIMIT 1")
    {
      table.pauses = QueuePauses(isAllPaused: row.integer(0) == 1, exceptions: Set(devices(in: row.text(1))))
    }
    let rows: [Database.Row] = try ledger.query(
      """
      SELECT outbox, folder, name, addressees, is_paused, is_kept
      FROM (SELECT outbox, folder, name FROM items UNION SELECT outbox, folder, name FROM outcomes)
      LEFT JOIN items USING (outbox, folder, name)
      """)
    return try rows.flatMap { try outboxItem($0, in: ledger) }
  }

  private func outboxItem(_ item: Database.Row, in ledger: Database) throws -> [Import] {
    let outbox: [UInt8] = item.blob(0) ?? []
    let path = OutboxPath(folder: item.blob(1).flatMap { $0.isEmpty ? nil : $0 }, name: item.blob(2) ?? [])
    let outcomes: [Database.Row] = try ledger.query(
      "SELECT device, fingerprint, hold FROM outcomes WHERE outbox = ? AND folder = ? AND name = ?", outbox,
      item.blob(1), item.blob(2))
    var addressees = Set<DeviceID>(devices(in: item.text(3)))
    if addressees.isEmpty, !outcomes.isEmpty {
      // Version 0.1 stored only the devices that had answered, so those of the item's `@NAME` folder are
      // added.
      let named: [DeviceID]? = try? Addressees(known: home.store.devices, to: nil).devices(for: path).get()
      addressees = Set(outcomes.flatMap { devices(in: $0.text(0)) } + (path.folder == nil ? [] : named ?? []))
    }
    if addressees.isEmpty, item.integer(5) != 1 { addressees = [.unassigned] }
    return addressees.map { device in
      var record: TransferRecord = table.makeRecord(
        of: path.resourceID(in: LocalPath(bytes: outbox)), in: Flow(device: device, direction: .outgoing),
        named: printable(path.name), origin: .outbox(path))
      if item.integer(4) == 1 { record.wish = .pause }
      if let row = outcomes.first(where: { $0.text(0) == device.stored })
        ?? outcomes.first(where: { $0.text(0) == "*" })
      {
        // A held item gets version 0, so the hold applies to whatever state is found next. That errs on the
        // side of not sending.
        record.outcome = row.text(2).map(TransferRecord.Outcome.held) ?? .arrived
        record.outcomeVersion =
          row.text(2) == nil ? row.blob(1).flatMap(UInt128.init(bigEndianBytes:)) ?? 0 : 0
      }
      return (record, device.short, outbox)
    }
  }

  private func queuedSends(in ledger: Database) throws -> [Import] {
    try ledger.query("SELECT * FROM queued ORDER BY number").map { row in
      let source = LocalPath(bytes: row.blob(2) ?? [])
      let name: [UInt8] = row.blob(3) ?? []
      let options: FolderOptions? = try row.blob(9).map {
        try JSONDecoder().decode(FolderOptions.self, from: Data($0))
      }
      let order = SendOrder(
        key: PathSource.key(of: [source], name: name == source.name ? [] : name), source: source, name: name,
        options: options ?? FolderOptions(), address: row.text(6), isPinned: row.integer(7) == 1)
      var record: TransferRecord = makeSendRecord(
        order, seed: row.blob(1), to: DeviceID(stored: row.text(4) ?? ""), named: printable(name))
      if row.integer(8) == 1 { record.wish = .pause }
      return (record, row.text(5) ?? "", RecordStore.sendScope)
    }
  }

  private func interruptedSends(in connection: Database.Connection) throws -> [Import] {
    try connection.query("SELECT source, seed, kind, id, peer, name FROM sends ORDER BY number").map { row in
      let device = DeviceID(kind: row.text(2).flatMap(DeviceID.Kind.init) ?? .native, text: row.text(3) ?? "")
      let record: TransferRecord = makeSendRecord(
        SendOrder(key: row.text(0) ?? ""), seed: row.blob(1), to: device, named: row.text(5) ?? "")
      return (record, row.text(4) ?? "", RecordStore.sendScope)
    }
  }

  private func makeSendRecord(_ order: SendOrder, seed: [UInt8]?, to device: DeviceID, named name: String)
    -> TransferRecord
  {
    table.makeRecord(
      of: ResourceID(derivedFrom: seed ?? []), in: Flow(device: device, direction: .outgoing), named: name,
      origin: .send(order))
  }

  /// Parses a list of device IDs that are separated by spaces, and skips the wildcard `*`.
  private func devices(in list: String?) -> [DeviceID] {
    (list ?? "").split(separator: " ").filter { $0 != "*" }.map { DeviceID(stored: String($0)) }
  }
}
