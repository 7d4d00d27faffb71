import NearbyResources
import NearbyPlatform

/// How it ended when one version of an item was offered to one device.
struct Outcome: Equatable, Sendable {
  let fingerprint: [UInt8]
  /// Why the item is not offered again. Nil if it was delivered.
  let hold: String?

  init(fingerprint: [UInt8], hold: String?) {
    self.fingerprint = fingerprint
    self.hold = hold
  }

  init(_ tree: SourceTree, hold: String? = nil) {
    self.init(fingerprint: tree.fingerprint.bigEndianBytes, hold: hold)
  }
}

/// Keeps the outcomes of items that are still in the outbox across restarts. The folder itself is the queue.
///
/// Its writes are not flushed: after losing one, the receiver repeats its receipt or its refusal.
struct OutboxLedger: Sendable {
  private static let migrations: [String] = [
    """
    CREATE TABLE outcomes (
      outbox BLOB NOT NULL, folder BLOB NOT NULL, name BLOB NOT NULL, device TEXT NOT NULL,
      fingerprint BLOB NOT NULL, hold TEXT,
      PRIMARY KEY (outbox, folder, name, device)
    ) WITHOUT ROWID
    """
  ]

  private let database: Database
  private let outbox: [UInt8]

  init(in state: LocalPath, for outbox: LocalPath) throws {
    database = try Database(at: state.appending("outbox.db"), migrations: Self.migrations)
    self.outbox = outbox.bytes
  }

  /// By item, then by the device's ID as text.
  func load() throws -> [OutboxPath: [String: Outcome]] {
    var outcomes: [OutboxPath: [String: Outcome]] = [:]
    let sql: String = "SELECT folder, name, device, fingerprint, hold FROM outcomes WHERE outbox = ?"
    for row in try database.query(sql, outbox) {
      guard let folder = row.blob(0), let name = row.blob(1), let device = row.text(2),
        let fingerprint = row.blob(3)
      else { continue }
      let item: OutboxPath = OutboxPath(folder: folder.isEmpty ? nil : folder, name: name)
      outcomes[item, default: [:]][device] = Outcome(fingerprint: fingerprint, hold: row.text(4))
    }
    return outcomes
  }

  func save(_ changes: [OutboxPath: [String: Outcome]]) throws {
    try database.transaction(durable: false) { connection in
      for (item, outcomes) in changes {
        let folder: [UInt8] = item.folder ?? []
        try connection.execute(
          "DELETE FROM outcomes WHERE outbox = ? AND folder = ? AND name = ?", outbox, folder, item.name)
        for (device, outcome) in outcomes {
          try connection.execute(
            "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?)", outbox, folder, item.name, device,
            outcome.fingerprint, outcome.hold)
        }
      }
    }
  }
}
