import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Keeps files from circling where an inbox is an outbox. It remembers whom each arrival came from and whom it was
/// passed to, so that an arrival goes to neither. Receiving and watching may be different processes.
final class LoopGuard: Sendable {
  private let settings: Settings
  private let warn: @Sendable (String) -> Void
  private let opened: Locked<Database?>

  init(_ settings: Settings, database: Database? = nil, warn: @escaping @Sendable (String) -> Void) {
    self.settings = settings
    self.warn = warn
    opened = Locked(database)
  }

  // MARK: Receiving

  /// Must come before anything of the offer is in the inbox.
  func noteArrival(of entries: OfferedEntries, from sender: DeviceID, in inbox: LocalPath) async {
    do {
      try await onBlockingThreads {
        guard try isWatched(inbox) else { return }
        let now: Int64 = FileTime.now.seconds
        try database().transaction(durable: false) { connection in
          for entry in entries {
            try connection.execute(
              "REPLACE INTO arrivals VALUES (?, ?, ?)", Self.mark(entry.path.name, entry.size), sender.stored,
              now)
          }
        }
      }
    } catch {
      warn("what arrives now may be passed back to its sender: \(error)")
    }
  }

  private func isWatched(_ path: LocalPath) throws -> Bool {
    let inbox: LocalPath = (try? path.resolved()) ?? path
    let outbox: LocalPath = inbox.name.first == UInt8(ascii: "@") ? inbox.parent : inbox
    if outbox == (try? settings.outbox.resolved()) { return true }
    guard OutboxLedger.exists(in: settings.state) else { return false }
    return try !database().query("SELECT 1 FROM outboxes WHERE path = ?", outbox.bytes).isEmpty
  }

  // MARK: Watching. These calls block.

  /// Whether anything arrives in an outbox of this home. If not, the calls below can be spared.
  var isInUse: Bool {
    (try? !database().query("SELECT 1 FROM arrivals LIMIT 1").isEmpty || isWatched(settings.inbox)) ?? false
  }

  /// The devices that have had all of it, if all of it arrived here. What the user drops goes anywhere.
  func holders(of item: ItemSnapshot) throws -> [DeviceID] {
    var common: Set<String>?
    for (plain, dated) in Self.marks(of: item) {
      let rows: [Database.Row] = try database().query(
        """
        SELECT device FROM arrivals WHERE mark = ?1
        UNION SELECT device FROM passings WHERE mark = ?2 AND EXISTS (SELECT 1 FROM arrivals WHERE mark = ?1)
        """, plain, dated)
      let devices = Set<String>(rows.compactMap { $0.text(0) })
      common = common?.intersection(devices) ?? devices
      if common?.isEmpty == true { break }
    }
    return (common ?? []).map(DeviceID.init(stored:))
  }

  func notePassing(of item: ItemSnapshot, to devices: [DeviceID]) throws {
    let now: Int64 = FileTime.now.seconds
    try database().transaction(durable: false) { connection in
      for (_, dated) in Self.marks(of: item) {
        for device in devices {
          try connection.execute("REPLACE INTO passings VALUES (?, ?, ?)", dated, device.stored, now)
        }
      }
    }
  }

  func forgetOld() throws {
    let oldest: Int64 = FileTime.now.seconds - OutboxLimits.loopMemory.components.seconds
    for table in ["arrivals", "passings"] {
      try database().execute("DELETE FROM \(table) WHERE time < ?", oldest, durable: false)
    }
  }

  private func database() throws -> Database {
    try opened.withLock { opened in
      let database: Database = try opened ?? OutboxLedger.open(in: settings.state, warn: warn)
      opened = database
      return database
    }
  }

  // MARK: Marks

  /// Of its files and links. Not every sender lists folders, so those count only where there is nothing else.
  private static func marks(of item: ItemSnapshot) -> [(plain: [UInt8], dated: [UInt8])] {
    let all: [(name: [UInt8], attributes: Manifest.Attributes)] = item.entries
    let hasFiles: Bool = all.contains { $0.attributes.kind != .folder }
    return all.filter { !hasFiles || $0.attributes.kind != .folder }.map { name, entry in
      // FAT keeps times to two seconds.
      (mark(name, entry.size), mark(name, entry.size, time: entry.kind == .file ? entry.seconds / 2 : 0))
    }
  }

  /// The same at every stop, although an inbox may have put ` (1)` into the name.
  private static func mark(_ name: [UInt8], _ size: Int64, time: Int64 = 0) -> [UInt8] {
    var plain: [UInt8] = []
    for byte in name {
      let digits: Int =
        byte == UInt8(ascii: ")") ? plain.reversed().prefix { $0 &- UInt8(ascii: "0") < 10 }.count : 0
      if digits > 0, plain.dropLast(digits).suffix(2).elementsEqual(" (".utf8) {
        plain.removeLast(digits + 2)
      } else {
        plain.append(byte)
      }
    }
    return withUnsafeBytes(of: contentDigest(plain + "/\(size)/\(time)".utf8).bigEndian, Array.init)
  }
}
