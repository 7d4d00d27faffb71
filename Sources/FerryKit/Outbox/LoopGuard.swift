import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Prevents files from circulating for ever between devices whose inbox is also an outbox.
///
/// `InboxService` records the sender of each arrival, and the outbox records the devices that it forwards the
/// arrival to. The outbox then sends the arrival to none of those devices. The state is in outbox.db, because
/// receiving and watching may be different processes.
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

  /// Records who sent an offer's entries, if they land in a folder that an outbox sends from. Call this
  /// before any entry is committed, or the outbox could send the entry back first.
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

  /// Returns whether a path is an outbox of this home, or an `@NAME` folder in such an outbox.
  private func isWatched(_ path: LocalPath) throws -> Bool {
    let inbox: LocalPath = (try? path.resolved()) ?? path
    let outbox: LocalPath = inbox.name.first == UInt8(ascii: "@") ? inbox.parent : inbox
    if outbox == (try? settings.outbox.resolved()) { return true }
    guard OutboxLedger.exists(in: settings.state) else { return false }
    return try !database().query("SELECT 1 FROM outboxes WHERE path = ?", outbox.bytes).isEmpty
  }

  // MARK: Watching

  /// Whether received files land in any outbox of this home. If not, the outbox can skip the guard. Reading
  /// blocks.
  var isInUse: Bool {
    (try? !database().query("SELECT 1 FROM arrivals LIMIT 1").isEmpty || isWatched(settings.inbox)) ?? false
  }

  /// Returns the devices that sent or were forwarded every file of the item. The result is empty if any file
  /// was not received from a device, so the user's own files are never held back. This method blocks.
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

  /// Records that the item was delivered to `devices`. This method blocks.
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

  /// Deletes the records that are older than `OutboxLimits.loopGuardLifetime`. This method blocks.
  func forgetOld() throws {
    let oldest: Int64 = FileTime.now.seconds - OutboxLimits.loopGuardLifetime.components.seconds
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

  /// Returns two identifying digests for each file and symlink of an item: one of its name and size, and one
  /// that also covers a file's modification time. Folders count only in an item without files, because some
  /// senders do not list folders.
  private static func marks(of item: ItemSnapshot) -> [(plain: [UInt8], dated: [UInt8])] {
    let all: [(name: [UInt8], attributes: Manifest.Attributes)] = item.entries
    let hasFiles: Bool = all.contains { $0.attributes.kind != .folder }
    return all.filter { !hasFiles || $0.attributes.kind != .folder }.map { name, entry in
      // The time is halved, because FAT stores times with a resolution of two seconds.
      (mark(name, entry.size), mark(name, entry.size, time: entry.kind == .file ? entry.seconds / 2 : 0))
    }
  }

  /// Returns a digest that identifies a file on every device that it passes through. Suffixes such as ` (1)`
  /// are removed from the name, since an inbox may have added them.
  private static func mark(_ name: [UInt8], _ size: Int64, time: Int64 = 0) -> [UInt8] {
    var plain: [UInt8] = []
    for byte in name {
      let isClosingBracket: Bool = byte == UInt8(ascii: ")")
      let digits: Int = isClosingBracket ? plain.reversed().prefix { $0 &- UInt8(ascii: "0") < 10 }.count : 0
      if digits > 0, plain.dropLast(digits).suffix(2).elementsEqual(" (".utf8) {
        plain.removeLast(digits + 2)
      } else {
        plain.append(byte)
      }
    }
    return withUnsafeBytes(of: contentDigest(plain + "/\(size)/\(time)".utf8).bigEndian, Array.init)
  }
}
