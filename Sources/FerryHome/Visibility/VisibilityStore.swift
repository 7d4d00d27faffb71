import Nearby
import NearbyPlatform
import NearbyPlatformStorage

/// The database visibility.db, which holds the levels that the user chose, the networks on which the home
/// first ran, and the secrets shared with trusted devices.
///
/// `Home` owns it, and `Presence` reads a copy of its tables in memory. Any thread may use it, and several
/// processes may have it open at once. The file is created by the first write.
package final class VisibilityStore: Sendable {
  /// A level that the user chose for one network. A network has at most one permanent choice, and at most one
  /// timed choice that was made after it.
  struct Choice: Equatable, Sendable {
    let network: String
    let level: Visibility
    /// When the choice expires, in seconds since 1970. It is nil for a permanent choice.
    var until: Int64?
    /// A number that is higher for each later choice.
    let serial: Int64
  }

  /// The contents of all tables of visibility.db.
  struct Records: Equatable, Sendable {
    var choices: [Choice] = []
    var firstNetworks: Set<String> = []
    var secrets: [DeviceID: PairSecret] = [:]
    /// The addresses at which a trusted device answered although discovery had not found it, for each
    /// network's key.
    var unannounced: [String: Set<String>] = [:]

    var lastSerial: Int64 { choices.map(\.serial).max() ?? 0 }
  }

  static let migrations: [String] = [
    """
    CREATE TABLE choices (
      serial INTEGER PRIMARY KEY AUTOINCREMENT, network TEXT NOT NULL, level TEXT NOT NULL, until INTEGER);
    CREATE TABLE first_networks (network TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE secrets (id TEXT PRIMARY KEY, own_id TEXT NOT NULL, secret BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE unannounced (
      number INTEGER PRIMARY KEY, network TEXT NOT NULL, address TEXT NOT NULL, UNIQUE (network, address));
    """
  ]

  /// The advice shown when visibility.db is damaged. Ferry does not recreate the file, because that could
  /// make the device visible where its user has hidden it.
  package static let repairAdvice: String =
    "It holds who may see this device on each network. Stop Ferry, move it and its -wal file away, and start "
    + "Ferry again on your own network. Pairings are kept."

  private static let unannouncedLimit: Int = 256

  /// A copy of the tables in memory, so that deciding a level never waits for the disk.
  let records = Watched<Records>(Records())
  private let path: LocalPath
  private let ownID: PeerID
  private let store: Store
  /// The open database, or nil while its file does not exist. The lock also serialises reads, so that an
  /// older result cannot replace a newer result in `records`.
  private let database = Locked<Database?>(nil)

  /// Reads the database at `path` if it exists. The call blocks.
  init(at path: LocalPath, ownID: PeerID, store: Store) throws {
    self.path = path
    self.ownID = ownID
    self.store = store
    try read()
  }

  /// Returns the secret shared with the device `id`. Returns nil if the device is not trusted, or has not yet
  /// connected since it was trusted.
  package func secret(with id: DeviceID) -> PairSecret? {
    store.device(id, calling: "").isTrusted ? records.value.secrets[id] : nil
  }

  /// The trusted Ferry devices that share no secret with this device yet.
  package var unmet: [Device] {
    store.trusted.filter { $0.id.abilities.pairs && records.value.secrets[$0.id] == nil }
  }

  /// The keys from which to make a `PairTag`, one for each trusted device that shares a secret.
  package var tagKeys: [PairTag.Key] {
    let secrets: [DeviceID: PairSecret] = records.value.secrets
    return store.trusted.compactMap { device in
      guard let id = device.id.peerID, let secret = secrets[device.id] else { return nil }
      return try? PairTag.Key(for: Peer(id: id, name: device.name), sharing: secret)
    }
  }

  /// Calls `body` at once, and after each change to these records or to the known devices, until the task is
  /// cancelled.
  package func follow(_ body: @escaping @Sendable () -> Void) async throws {
    try await race(
      { for await _ in self.records.values { body() } }, { for await _ in self.store.changes { body() } })
  }

  /// Sets the level on each of the networks whose keys are `networks`. The choice expires at `until`, in
  /// seconds since 1970, or never if that is nil.
  package func choose(_ level: Visibility, on networks: [String], until: Int64? = nil) async throws {
    try await edit { connection in
      for network in networks {
        try connection.execute(
          "DELETE FROM choices WHERE network = ? AND (? OR until IS NOT NULL)", network, until == nil)
        try connection.execute(
          "INSERT INTO choices (network, level, until) VALUES (?, ?, ?)", network, level.rawValue, until)
      }
    }
  }

  /// Stores the secret shared with `peer`, if `peer` is trusted and has no stored secret. Returns whether a
  /// secret was stored.
  ///
  /// A failure is not an error, because the next connection yields the same secret.
  @discardableResult
  package func keepSecret(of peer: Peer, in session: Session) async -> Bool {
    let id = DeviceID(peer.id)
    guard unmet.contains(where: { $0.id == id }), let secret = session.pairSecret(with: peer) else {
      return false
    }
    let stored: Void? = try? await edit { [ownID] in
      try $0.execute(
        "INSERT OR REPLACE INTO secrets VALUES (?, ?, ?)", id.text, ownID.description, secret.bytes)
    }
    return stored != nil
  }

  /// Reads the changes that other commands have made, and deletes the secrets of devices that are not
  /// trusted.
  package func reload() async throws {
    try await onBlockingThreads { try self.read() }
    // Another command may have just trusted a device. A secret is always stored after its device, so
    // reloading the devices after the secrets shows which secrets are really stale.
    let stale: [DeviceID] = records.value.secrets.keys.filter { secret(with: $0) == nil }
    guard !stale.isEmpty else { return }
    try await store.reload()
    try await edit { connection in
      for id in stale where self.secret(with: id) == nil {
        try connection.execute("DELETE FROM secrets WHERE id = ?", id.text)
      }
    }
  }

  /// Stores the keys of the networks on which the home first ran. It does nothing if another command has
  /// already stored some.
  func recordFirst(_ networks: [String]) async throws {
    try await edit { connection in
      guard try connection.query("SELECT 1 FROM first_networks").isEmpty else { return }
      for network in Set(networks) {
        try connection.execute("INSERT INTO first_networks VALUES (?)", network)
      }
    }
  }

  /// Stores an address at which a trusted device answered on `network` without discovery. Only the newest
  /// `unannouncedLimit` addresses are kept.
  func recordUnannounced(_ address: String, on network: String) async throws {
    try await edit { connection in
      try connection.execute(
        "INSERT OR IGNORE INTO unannounced (network, address) VALUES (?, ?)", network, address)
      try connection.execute(
        "DELETE FROM unannounced WHERE number <= (SELECT max(number) FROM unannounced) - ?",
        Self.unannouncedLimit)
    }
  }

  private func edit(_ change: @escaping @Sendable (Database.Connection) throws -> Void) async throws {
    try await onBlockingThreads {
      try self.database.withLock { try self.open(&$0).transaction(change) }
      try self.read()
    }
  }

  private func open(_ database: inout Database?) throws -> Database {
    if let database { return database }
    let opened = try Database(
      at: path, migrations: Self.migrations, ifDamaged: .fail(advice: Self.repairAdvice))
    opened.keepLogAcrossRuns()
    database = opened
    return opened
  }

  private func read() throws {
    try database.withLock { slot in
      guard try slot != nil || Directory(at: path.parent).status(of: path.name) != nil else { return }
      let database: Database = try open(&slot)
      var read = Records()
      for row in try database.query("SELECT network, level, until, serial FROM choices ORDER BY serial") {
        guard let network = row.text(0), let level = row.text(1).flatMap(Visibility.init) else { continue }
        read.choices.append(
          Choice(network: network, level: level, until: row.integer(2), serial: row.integer(3) ?? 0))
      }
      read.firstNetworks = Set(
        try database.query("SELECT network FROM first_networks").compactMap { $0.text(0) })
      // Secrets that belong to an earlier key of this home are useless, so they are skipped.
      for row in try database.query("SELECT id, secret FROM secrets WHERE own_id = ?", ownID.description) {
        guard let id = row.text(0) else { continue }
        read.secrets[DeviceID(kind: .native, text: id)] = row.blob(1).flatMap(PairSecret.init)
      }
      for row in try database.query("SELECT network, address FROM unannounced") {
        guard let network = row.text(0), let address = row.text(1) else { continue }
        read.unannounced[network, default: []].insert(address)
      }
      if read != records.value { records.set(read) }
    }
  }
}
