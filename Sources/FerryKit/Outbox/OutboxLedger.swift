import NearbyPlatform
import NearbyPlatformStorage

/// outbox.db: what each outbox was last started with, and which of its folders are kept. Its calls block.
struct OutboxLedger: Sendable {
  /// Also the tables of `LoopGuard`, and three that `EarlierQueue` empties.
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
  /// With links resolved, so that it is the same however the user spells it.
  let outbox: LocalPath

  static func path(in state: LocalPath) -> LocalPath { state.appending("outbox.db") }

  /// Opening the file would make it, which a command that only looks should not do.
  static func exists(in state: LocalPath) -> Bool { (try? path(in: state).resolved()) != nil }

  static func open(in state: LocalPath, warn: @escaping @Sendable (String) -> Void) throws -> Database {
    try Database(at: path(in: state), migrations: migrations, ifDamaged: .rebuild(warn: warn))
  }

  /// Every outbox that the home has had, with what its `--to` last said.
  static func outboxes(in database: Database) throws -> [LocalPath: String?] {
    try database.query("SELECT path, chosen FROM outboxes").reduce(into: [:]) {
      $0.updateValue($1.text(1), forKey: LocalPath(bytes: $1.blob(0) ?? []))
    }
  }

  func setChosen(_ chosen: String?) throws {
    try database.execute(
      "INSERT INTO outboxes (path, chosen) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET chosen = ?2",
      outbox.bytes, chosen, durable: false)
  }

  /// When the outbox was taken over from version 0.2, in seconds since 1970. A folder that has not changed since may
  /// have been offered as a whole, and must keep that version to get its receipt again.
  func migrationTime() throws -> Int64? {
    try database.query("SELECT migrated FROM outboxes WHERE path = ?", outbox.bytes).first?.integer(0)
  }

  func keptFolders() throws -> [OutboxPath: Keeping] {
    try database.query("SELECT folder, name, is_copy FROM kept WHERE outbox = ?", outbox.bytes).reduce(
      into: [:]) {
        let path = OutboxPath(folder: $1.blob(0).flatMap { $0.isEmpty ? nil : $0 }, name: $1.blob(1) ?? [])
        $0[path] = $1.integer(2) == 1 ? .copy : .toFill
      }
  }

  func setKept(_ keeping: Keeping?, _ item: OutboxPath) throws {
    if let keeping {
      try database.execute(
        "REPLACE INTO kept VALUES (?, ?, ?, ?)", outbox.bytes, item.folder ?? [], item.name, keeping == .copy,
        durable: keeping == .toFill)
    } else {
      try database.execute(
        "DELETE FROM kept WHERE outbox = ? AND folder = ? AND name = ?", outbox.bytes, item.folder ?? [],
        item.name, durable: false)
    }
  }
}
