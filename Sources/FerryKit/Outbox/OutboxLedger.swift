import NearbyPlatform
import NearbyPlatformStorage

/// One outbox's data in outbox.db: the `--to` that it was last started with, and its kept folders.
///
/// `Outbox` reads and writes the ledger. The transfers themselves are stored by `RecordStore`. All methods
/// block.
struct OutboxLedger: Sendable {
  /// The schema of outbox.db. It includes the tables of `LoopGuard`, and three old tables that
  /// `LegacyQueueImport` empties.
  private static let migrations: [String] = [
    """
    CREATE TABLE outcomes (
      outbox BLOB NOT NULL, folder BLOB NOT NULL, name BLOB NOT NULL, device TEXT NOT NULL,
      fingerprint BLOB NOT NULL, hold TEXT,
      PRIMARY KEY (outbox, folder, name, device)
    ) WITHOUT ROWID
    """,
    """
    CREATE TABLE outboxes (
      path BLOB PRIMARY KEY, chosen TEXT, is_paused INTEGER NOT NULL DEFAULT 0,
      pause_exceptions TEXT NOT NULL DEFAULT '') WITHOUT ROWID;
    CREATE TABLE items (
      outbox BLOB NOT NULL, folder BLOB NOT NULL, name BLOB NOT NULL, stamp INTEGER NOT NULL,
      addressees TEXT NOT NULL, is_paused INTEGER NOT NULL, is_kept INTEGER NOT NULL,
      PRIMARY KEY (outbox, folder, name)) WITHOUT ROWID;
    CREATE TABLE queued (
      number INTEGER PRIMARY KEY AUTOINCREMENT, seed BLOB NOT NULL, source BLOB NOT NULL, name BLOB NOT NULL,
      device TEXT NOT NULL, peer TEXT NOT NULL, address TEXT, is_pinned INTEGER NOT NULL,
      is_paused INTEGER NOT NULL);
    CREATE INDEX queued_sources ON queued (source);
    CREATE TABLE arrivals (mark BLOB PRIMARY KEY, device TEXT NOT NULL, time INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE passings (
      mark BLOB NOT NULL, device TEXT NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (mark, device)) WITHOUT ROWID;
    """,
    "ALTER TABLE queued ADD COLUMN options BLOB",
    """
    CREATE TABLE kept (
      outbox BLOB NOT NULL, folder BLOB NOT NULL, name BLOB NOT NULL, PRIMARY KEY (outbox, folder, name)) WITHOUT ROWID;
    INSERT INTO kept SELECT outbox, folder, name FROM items WHERE is_kept;
    """,
    """
    ALTER TABLE kept ADD COLUMN is_copy INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE outboxes ADD COLUMN migrated INTEGER;
    UPDATE outboxes SET migrated = strftime('%s');
    """,
  ]

  let database: Database
  /// The outbox's path with symlinks resolved, so that the key is the same however the user spells the path.
  let outbox: LocalPath

  static func path(in state: LocalPath) -> LocalPath { state.appending("outbox.db") }

  /// Returns whether outbox.db exists. Commands that only read check this first, because `open` creates the
  /// file.
  static func exists(in state: LocalPath) -> Bool { (try? path(in: state).resolved()) != nil }

  static func open(in state: LocalPath, warn: @escaping @Sendable (String) -> Void) throws -> Database {
    try Database(at: path(in: state), migrations: migrations, ifDamaged: .rebuild(warn: warn))
  }

  /// Returns the path of every outbox that the home has had, with its last `--to` value.
  static func outboxes(in database: Database) throws -> [LocalPath: String?] {
    try database.query("SELECT path, chosen FROM outboxes").reduce(into: [:]) { outboxes, row in
      outboxes.updateValue(row.text(1), forKey: LocalPath(bytes: row.blob(0) ?? []))
    }
  }

  /// Stores the outbox's `--to` value.
  func setChosen(_ chosen: String?) throws {
    try database.execute(
      "INSERT INTO outboxes (path, chosen) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET chosen = ?2",
      outbox.bytes, chosen, durable: false)
  }

  /// Returns when the outbox's data was migrated from version 0.2, in seconds since 1970, or nil if it never
  /// was. A folder that has not changed since may have been offered as a whole. It must not become a kept
  /// folder, because it needs the same version to get its receipt again.
  func migrationTime() throws -> Int64? {
    try database.query("SELECT migrated FROM outboxes WHERE path = ?", outbox.bytes).first?.integer(0)
  }

  func keptFolders() throws -> [OutboxPath: KeptFolderKind] {
    let rows: [Database.Row] = try database.query(
      "SELECT folder, name, is_copy FROM kept WHERE outbox = ?", outbox.bytes)
    return rows.reduce(into: [:]) { kinds, row in
      let path = OutboxPath(folder: row.blob(0).flatMap { $0.isEmpty ? nil : $0 }, name: row.blob(1) ?? [])
      kinds[path] = row.integer(2) == 1 ? .copy : .toFill
    }
  }

  /// Stores the kind of a kept folder. With nil, records that the item is not a kept folder.
  func setKept(_ kind: KeptFolderKind?, _ item: OutboxPath) throws {
    if let kind {
      try database.execute(
        "REPLACE INTO kept VALUES (?, ?, ?, ?)", outbox.bytes, item.folder ?? [], item.name, kind == .copy,
        durable: kind == .toFill)
    } else {
      try database.execute(
        "DELETE FROM kept WHERE outbox = ? AND folder = ? AND name = ?", outbox.bytes, item.folder ?? [],
        item.name, durable: false)
    }
  }
}
