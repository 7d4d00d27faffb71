import Nearby
import NearbyPlatform
import NearbyPlatformStorage

/// What lasts about who sees this device: the levels that the user chose, the networks where the home first
/// ran, and the secrets shared with trusted devices. Several commands may use it at once.
package final class VisibilityStore: Sendable {
  /// A network has at most one lasting choice, and one for a while that was made after it.
  struct Choice: Equatable, Sendable {
    let network: String
    let level: Visibility
    /// In seconds since 1970.
    var until: Int64?
    /// Higher for a later choice.
    let serial: Int64
  }

  struct Records: Equatable, Sendable {
    var choices: [Choice] = []
    var firstNetworks: Set<String> = []
    var secrets: [DeviceID: PairSecret] = [:]
    /// By network, the addresses at which a device answered that discovery had not found.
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

  /// Starting afresh in silence would show the device where its user has hidden it.
  package static let repairAdvice: String =
    "It holds who may see this device on each network. Stop Ferry, move it and its -wal file away, and start "
    + "Ferry again on your own network. Pairings are kept."

  private static let unannouncedLimit: Int = 256

  /// A copy of the tables, so that no decision waits for the disk.
  let records = Watched<Records>(Records())
  private let path: LocalPath
  private let ownID: PeerID
  private let store: Store
  /// Nil until the file exists. The lock also keeps an older reading from replacing a newer one.
  private let database = Locked<Database?>(nil)

  /// Blocks.
  init(at path: LocalPath, ownID: PeerID, store: Store) throws {
    self.path = path
    self.ownID = ownID
    self.store = store
    try read()
  }

  /// The secret shared with a device, while it is trusted. Nil until the two have been connected.
  package func secret(with id: DeviceID) -> PairSecret? {
    store.device(id, calling: "").isTrusted ? records.value.secrets[id] : nil
  }

  /// The trusted Ferries that this device shares no secret with yet.
  package var unmet: [Device] {
    store.trusted.filter { $0.id.abilities.pairs && records.value.secrets[$0.id] == nil }
  }

  /// One for each trusted device that shares a secret.
  package var tagKeys: [PairTag.Key] {
    let secrets: [DeviceID: PairSecret] = records.value.secrets
    return store.trusted.compactMap { device in
      guard let id = device.id.peerID, let secret = secrets[device.id] else { return nil }
      return try? PairTag.Key(for: Peer(id: id, name: device.name), sharing: secret)
    }
  }

  /// Calls `body` now, and after each change here or to the known devices, until cancelled.
  package func follow(_ body: @escaping @Sendable () -> Void) async throws {
    try await race(
      { for await _ in self.records.values { body() } }, { for await _ in self.store.changes { body() } })
  }

  /// Sets the level on each of `networks`, for good or `until` that many seconds since 1970.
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

  /// Keeps the secret of a connection's peer, if that is trusted and new. Returns whether it was.
  ///
  /// The next connection gives the same secret, so failing to store it is no error.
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

  /// Takes up what other commands have changed, and drops the secrets of devices that are no longer trusted.
  package func reload() async throws {
    try await onBlockingThreads { try self.read() }
    // A secret is stored after its device, so one that is read before the devices cannot be newer than they
    // are.
    let stale: [DeviceID] = records.value.secrets.keys.filter { secret(with: $0) == nil }
    guard !stale.isEmpty else { return }
    try await store.reload()
    try await edit { connection in
      for id in stale where self.secret(with: id) == nil {
        try connection.execute("DELETE FROM secrets WHERE id = ?", id.text)
      }
    }
  }

  /// Does nothing if another command has recorded some first.
  func recordFirst(_ networks: [String]) async throws {
    try await edit { connection in
      guard try connection.query("SELECT 1 FROM first_networks").isEmpty else { return }
      for network in Set(networks) {
        try connection.execute("INSERT INTO first_networks VALUES (?)", network)
      }
    }
  }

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
      // Secrets of a key that this home has lost are of no use.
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
