import NearbyPlatform
import NearbyPlatformStorage

/// The database ferry.db, which holds the known devices, the history and the records of transfers.
///
/// Every command reaches it through `Home`, and several processes may have it open at once. Any thread may
/// use it. Devices are read from a copy in memory, which shows another process's changes only after `reload`
/// or an edit.
package final class Store: Sendable {
  /// The SQL that builds the schema, one step for each schema version. A released step must never change.
  static let migrations: [String] = [
    """
    CREATE TABLE devices (
      kind TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL, standing TEXT NOT NULL,
      address TEXT, remembered TEXT NOT NULL DEFAULT '', PRIMARY KEY (kind, id)) WITHOUT ROWID;
    CREATE TABLE history (
      number INTEGER PRIMARY KEY, time INTEGER NOT NULL, direction TEXT NOT NULL,
      kind TEXT NOT NULL, id TEXT NOT NULL, peer TEXT NOT NULL, standing TEXT NOT NULL,
      name TEXT NOT NULL, bytes INTEGER NOT NULL, outcome TEXT NOT NULL, detail TEXT, resource BLOB);
    CREATE TABLE sends (
      number INTEGER PRIMARY KEY, source TEXT NOT NULL, seed BLOB NOT NULL,
      kind TEXT NOT NULL, id TEXT NOT NULL, peer TEXT NOT NULL, name TEXT NOT NULL);
    """,
    """
    ALTER TABLE devices ADD COLUMN inbox BLOB;
    ALTER TABLE devices ADD COLUMN asks INTEGER;
    ALTER TABLE devices ADD COLUMN max_size INTEGER;
    ALTER TABLE devices ADD COLUMN allows_update INTEGER;
    ALTER TABLE devices ADD COLUMN group_names TEXT;
    ALTER TABLE devices ADD COLUMN former_keys TEXT;
    """,
    // FerryKit's `LegacyQueueImport` moves the rows of `sends` to `transfers`, and drops that table.
    """
    CREATE TABLE IF NOT EXISTS originals (number INTEGER PRIMARY KEY, is_text INTEGER NOT NULL, bytes BLOB);
    ALTER TABLE history ADD COLUMN is_text INTEGER;
    ALTER TABLE history ADD COLUMN original BLOB;
    ALTER TABLE history ADD COLUMN title TEXT;
    ALTER TABLE history ADD COLUMN files BLOB;
    UPDATE history SET (is_text, original) =
      (SELECT originals.is_text, originals.bytes FROM originals WHERE originals.number = history.number);
    DROP TABLE originals;
    CREATE TABLE transfers (
      scope BLOB NOT NULL, id INTEGER NOT NULL, resource BLOB NOT NULL, device TEXT NOT NULL, peer TEXT NOT NULL,
      source BLOB, send_order BLOB, name TEXT NOT NULL, total INTEGER, entries INTEGER NOT NULL,
      bytes INTEGER NOT NULL, version BLOB NOT NULL, rank INTEGER NOT NULL, wish TEXT NOT NULL, outcome TEXT,
      outcome_version BLOB NOT NULL, is_untold INTEGER NOT NULL, was_asked INTEGER NOT NULL,
      expiry INTEGER NOT NULL, is_paused_by_sender INTEGER NOT NULL, PRIMARY KEY (scope, id)) WITHOUT ROWID;
    CREATE TABLE pauses (device TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE hooks (
      number INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL, started INTEGER, path BLOB NOT NULL,
      kind TEXT NOT NULL, id TEXT NOT NULL, peer TEXT NOT NULL, standing TEXT NOT NULL, files BLOB);
    """,
    "ALTER TABLE devices ADD COLUMN is_anywhere INTEGER;",
  ]

  /// The advice shown when ferry.db is damaged. Ferry does not recreate the file, because trust cannot be
  /// rebuilt and a blocked device would silently be unblocked.
  package static let repairAdvice: String =
    "It holds the paired devices and the history. Stop Ferry, then restore it and its -wal file from a backup, "
    + "or move both away and pair again. This device keeps its ID."

  package let database: Database
  /// A copy of the `devices` table in memory, so that looking up a device never waits for the disk.
  package let known = Watched<[Device]>([])
  /// The lock that serialises reads of the `devices` table, so that an older result cannot replace a newer
  /// result in `known`.
  private let readLock = Locked<Void>(())

  /// Opens or creates the database at `path`, and reads the known devices. The call blocks.
  init(at path: LocalPath) throws {
    database = try Database(
      at: path, migrations: Self.migrations, ifDamaged: .fail(advice: Self.repairAdvice))
    database.keepLogAcrossRuns()
    try readDevices()
  }

  /// The trusted and blocked devices, sorted by name.
  package var devices: [Device] { known.value }
  package var trusted: [Device] { devices.filter(\.isTrusted) }
  /// A stream that yields the known devices at once, and again after each change.
  package var changes: AsyncStream<[Device]> { known.values }

  /// Returns the known device with this ID, or else a stranger named `claimedName`.
  package func device(_ id: DeviceID, calling claimedName: String) -> Device {
    devices.first { $0.id == id } ?? Device(id: id, name: claimedName)
  }

  /// Returns the known device that `text` names by its name, its ID or the start of its ID. Throws if no
  /// device matches, or several do.
  package func find(_ text: String) throws(FerryError) -> Device {
    if let device = try devices.one(matching: trimmed(text)) { return device }
    if let group = devices.group(named: trimmed(text)) {
      throw FerryError(.usage, "\"\(group.name)\" is a group, and this takes one device.")
    }
    throw FerryError(
      .unreachable,
      "no known device is called \"\(printable(text))\".\(devices.suggestion(for: text)) "
        + "`ferry peers` lists them.")
  }

  /// Reads the known devices again, to pick up changes by other commands.
  package func reload() async throws { try await onBlockingThreads { try self.readDevices() } }

  /// Copies the write-ahead log into ferry.db, because a backup may miss the log. A failure is ignored, since
  /// the log then still holds the data.
  package func checkpoint() async { try? await onBlockingThreads { try self.database.checkpoint() } }

  /// Runs `edit` in a transaction, passing it the current rows of the `devices` table, and then refreshes the
  /// copy in memory. If `durable` is true, the change is flushed to disk.
  func editDevices<Result: Sendable>(
    durable: Bool = true, _ edit: @Sendable (Database.Connection, [Device]) throws -> Result
  ) async throws -> Result {
    try await onBlockingThreads {
      let result: Result = try database.transaction(durable: durable) { connection in
        try edit(connection, try connection.query(Self.deviceQuery).compactMap(Device.init(stored:)))
      }
      if durable { try? database.checkpoint() }
      try readDevices()
      return result
    }
  }

  private static let deviceQuery: String = "SELECT * FROM devices ORDER BY name COLLATE NOCASE, id"

  private func readDevices() throws {
    try readLock.withLock { _ in
      let devices: [Device] = try database.query(Self.deviceQuery).compactMap(Device.init(stored:))
      if devices != known.value { known.set(devices) }
    }
  }
}

extension Device {
  /// Creates a device from a row whose first columns are kind, ID, name, standing, address and remembered
  /// addresses. The last two may be NULL. Returns nil if the row is invalid.
  init?(_ row: Database.Row) {
    guard let kind = row.text(0).flatMap(DeviceID.Kind.init), let id = row.text(1), let name = row.text(2),
      let standing = row.text(3).flatMap(Standing.init)
    else { return nil }
    self.init(id: DeviceID(kind: kind, text: id), name: name, standing: standing, address: row.text(4))
    rememberedAddresses = (row.text(5) ?? "").split(separator: " ").map(String.init)
  }
}
