import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The SQLite database that records, for each transfer into an inbox, where it is staged and whether it was
/// delivered. `Inbox` owns it, and its calls block.
///
/// It does not record how much has arrived. The sizes of the staged files show that, and their digests are
/// checked before they count, so progress needs neither a flush nor a database write.
struct Journal: Sendable {
  /// The identity of a record: the inbox's path, the sender's ID and the resource's ID.
  struct Key: Hashable, Sendable {
    let inbox: [UInt8]
    let peer: [UInt8]
    let resource: [UInt8]
  }

  /// How far a transfer has come. The raw values are stored, so the order must not change.
  enum Phase: Int64, Sendable {
    case receiving
    /// Everything staged is verified and flushed. Any entry that has left the staging area is in the inbox.
    case committing
    case delivered
  }

  /// The stored state of one item.
  struct Record: Sendable {
    /// The digest of the item's entries and fingerprint as they were accepted, which is its
    /// `OfferedItem.version`.
    let version: [UInt8]
    /// The fingerprint that the sender gave the item. It is nil in a record that was written before the
    /// journal had this column.
    let fingerprint: UInt128?
    /// The name of the folder in `.ferry` in which the item is or was staged.
    let area: [UInt8]
    /// The item's number in a shared staging area, or nil if the item has its own area.
    var slot: Int?
    var phase: Phase = .receiving
    var report = DeliveryReport()
  }

  typealias Entry = (key: Key, record: Record)

  private static let migrations: [String] = [
    """
    CREATE TABLE transfers (
      inbox BLOB NOT NULL, peer BLOB NOT NULL, resource BLOB NOT NULL,
      version BLOB NOT NULL, area BLOB NOT NULL, phase INTEGER NOT NULL, receipt BLOB NOT NULL,
      updated INTEGER NOT NULL,
      PRIMARY KEY (inbox, peer, resource)
    ) WITHOUT ROWID
    """,
    "ALTER TABLE transfers ADD COLUMN fingerprint BLOB",
  ]

  private let database: Database

  init(at path: LocalPath, observer: (any FileObserver)?, warn: @escaping @Sendable (String) -> Void) throws {
    database = try Database(
      at: path, migrations: Self.migrations, ifDamaged: .rebuild(warn: warn), observer: observer)
  }

  /// Returns the record for `key`, or nil if there is none or it cannot be decoded.
  func record(for key: Key) throws -> Record? {
    let rows: [Database.Row] = try database.query(
      "SELECT version, area, phase, receipt, fingerprint FROM transfers WHERE inbox = ? AND peer = ? AND resource = ?",
      key.inbox, key.peer, key.resource)
    guard let row = rows.first, let version = row.blob(0), let (area, slot) = row.blob(1).flatMap(Self.place),
      (try? RelativePath.validate(name: area)) != nil, let phase = row.integer(2).flatMap(Phase.init),
      case .receipt(let report) = try? row.blob(3)?.withUnsafeBytes({ try ResourceMessage($0) })
    else { return nil }
    let fingerprint: UInt128? = row.blob(4).flatMap(UInt128.init(bigEndianBytes:))
    return Record(
      version: version, fingerprint: fingerprint, area: area, slot: slot, phase: phase, report: report)
  }

  /// Saves the records in one transaction. Unless `durable` is true, a power cut may undo the transaction.
  func save(_ records: [Entry], durable: Bool) throws {
    guard !records.isEmpty else { return }
    let now: Int64 = FileTime.now.seconds
    try database.transaction(durable: durable) { connection in
      for (key, record) in records {
        let place: [UInt8] = record.area + (record.slot.map { Array("/\($0)".utf8) } ?? [])
        try connection.execute(
          "INSERT OR REPLACE INTO transfers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", key.inbox, key.peer,
          key.resource,
          record.version, place, record.phase.rawValue, ResourceMessage.receipt(record.report).bytes, now,
          record.fingerprint?.bigEndianBytes ?? [])
      }
    }
  }

  func forget(_ keys: [Key]) throws {
    guard !keys.isEmpty else { return }
    try database.transaction { connection in
      for key in keys {
        try connection.execute(
          "DELETE FROM transfers WHERE inbox = ? AND peer = ? AND resource = ?", key.inbox, key.peer,
          key.resource)
      }
    }
  }

  /// Returns whether any item with the same inbox and sender as `key` is being committed from the shared
  /// staging area `area`.
  func isCommitting(from area: [UInt8], like key: Key) throws -> Bool {
    try !database.query(
      "SELECT 1 FROM transfers WHERE inbox = ? AND peer = ? AND phase = ? AND substr(area, 1, ?) = ? LIMIT 1",
      key.inbox, key.peer, Phase.committing.rawValue, area.count, area
    ).isEmpty
  }

  /// Deletes the unfinished records of `inbox` that are older than `cutoff`, in Unix seconds, and whose
  /// staging area is not in `areas`. Also deletes, for every inbox, the records of deliveries that are older
  /// than `EngineLimits.receiptLifetime` or are not among the newest `EngineLimits.receipts`.
  func prune(inbox: [UInt8], keeping areas: Set<[UInt8]>, unfinishedBefore cutoff: Int64) throws {
    let oldest: Int64 = FileTime.now.seconds - EngineLimits.receiptLifetime.components.seconds
    let delivered: Int64 = Phase.delivered.rawValue
    try database.transaction(durable: false) { connection in
      let unfinished: [Database.Row] = try connection.query(
        "SELECT peer, resource, area FROM transfers WHERE inbox = ? AND phase != ? AND updated <= ?", inbox,
        delivered, cutoff)
      for row in unfinished where !areas.contains(row.blob(2).flatMap(Self.place)?.area ?? []) {
        try connection.execute(
          "DELETE FROM transfers WHERE inbox = ? AND peer = ? AND resource = ?", inbox, row.blob(0),
          row.blob(1))
      }
      try connection.execute(
        """
        DELETE FROM transfers WHERE phase = ?1 AND updated < max(?2, coalesce(
          (SELECT updated FROM transfers WHERE phase = ?1 ORDER BY updated DESC LIMIT 1 OFFSET ?3), 0))
        """, delivered, oldest, EngineLimits.receipts)
    }
  }

  /// Parses the stored form `area` or `area/slot`. Returns nil if the slot is not a number.
  private static func place(_ stored: [UInt8]) -> (area: [UInt8], slot: Int?)? {
    guard let slash = stored.firstIndex(of: UInt8(ascii: "/")) else { return (stored, nil) }
    guard let slot = UInt32(String(decoding: stored[(slash + 1)...], as: UTF8.self)) else { return nil }
    return (Array(stored[..<slash]), Int(slot))
  }
}
