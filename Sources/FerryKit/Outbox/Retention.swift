import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// Implements `keep-sent` and `keep-replaced`, which delete items from Sent and `Replaced` after a set time.
///
/// `SentFolder` and `InboxService` call `note` for each item that they move there, and `run` deletes the
/// expired items. An item that was never tracked, or that has changed since, belongs to the user and is never
/// deleted. All methods except `run` block.
final class Retention: Sendable {
  /// The folder that an instance clears. The raw value also gives the names of the setting and the database.
  enum Place: String {
    case sent = "Sent"
    case replaced = "Replaced"
  }

  /// The name and fingerprint of an item just after it was moved to Sent or `Replaced`.
  struct Note: Sendable {
    let name: [UInt8]
    let fingerprint: UInt128

    /// Returns nil if the item has gone, or has unreadable entries that could not be checked for changes
    /// later.
    init?(_ name: [UInt8], in folder: Directory) {
      guard let item = try? ItemSnapshot(of: name, in: folder), item.folder?.hasUnreadableItems != true else {
        return nil
      }
      self.name = name
      fingerprint = item.fingerprint
    }
  }

  private static let migrations: [String] = [
    """
    CREATE TABLE items (
      sent BLOB NOT NULL, folder BLOB NOT NULL, name BLOB NOT NULL, fingerprint BLOB NOT NULL, time INTEGER NOT NULL,
      PRIMARY KEY (sent, folder, name)) WITHOUT ROWID;
    CREATE INDEX items_by_time ON items (sent, time);
    """
  ]
  /// The hidden folder in which expired items get their final check, out of reach of new writers.
  private static let expiringFolder: [UInt8] = Array(".ferry-expiring".utf8)
  /// The name that `expiringFolder` gets once all items in it have passed their check and can be deleted.
  private static let expiredFolder: [UInt8] = Array(".ferry-expired".utf8)
  private static let itemsAtATime: Int = 1000
  /// The longest time between two checks. A sleep ignores a system suspend and changes to the clock, and an
  /// unmounted disk may come back.
  private static let longestSleep: Duration = .seconds(3600)
  /// The shortest time between two checks, which lets the items of one drop be deleted together.
  private static let shortestSleep: Duration = .seconds(1)

  /// The Sent folder, or nil if this instance clears `Replaced`. Each inbox has its own `Replaced`, so each
  /// row of the database stores the path of its top folder.
  private let sent: AnchoredFolder?
  private let place: String
  private let setting: String
  private let lifetime: Duration
  private let database: Database
  private let report: @Sendable (Event) -> Void
  /// A counter that rises with each call of `note`, and wakes `run` when no item was being tracked.
  private let trackCount = Watched<Int>(0)

  /// Opens the database that tracks Sent or `Replaced`. Returns nil if `keep-sent` or `keep-replaced`,
  /// respectively, is off.
  init?(_ settings: Settings, in place: Place = .sent, report: @escaping @Sendable (Event) -> Void) throws {
    guard let lifetime = place == .sent ? settings.keepSent : settings.keepReplaced else { return nil }
    self.lifetime = lifetime
    self.report = report
    self.place = place.rawValue
    setting = "keep-" + place.rawValue.lowercased()
    sent = place == .sent ? AnchoredFolder(settings.sent, notes: settings.state) : nil
    database = try Database(
      at: settings.state.appending(place.rawValue.lowercased() + ".db"), migrations: Self.migrations,
      ifDamaged: .rebuild { report(.warning($0)) })
  }

  /// Starts the retention time of items that were just moved into a `Replaced` folder.
  func note(_ paths: [LocalPath]) {
    for (parent, items) in Dictionary(grouping: Set(paths), by: \.parent) {
      guard let folder = try? Directory(at: parent) else { continue }
      note(items.compactMap { Note($0.name, in: folder) }, in: folder)
    }
  }

  /// Starts the retention time of items in `folder`, which is Sent, a folder in Sent or a `Replaced` folder.
  /// The write is not flushed, since losing it only means that the items are never deleted.
  func note(_ items: [Note], in folder: Directory) {
    let top: LocalPath = sent?.path ?? folder.path
    let below: [UInt8] = Array(
      folder.path.components.dropFirst(top.components.count).joined(separator: "/".utf8))
    let now: Int64 = Self.milliseconds(before: .zero)
    do {
      try database.transaction(durable: false) { connection in
        for item in items {
          try connection.execute(
            "REPLACE INTO items VALUES (?, ?, ?, ?, ?)", top.bytes, below, item.name,
            item.fingerprint.bigEndianBytes, now)
        }
      }
      trackCount.update { $0 += 1 }
    } catch {
      report(.warning("\(setting) will not remove what has just moved to \(place): \(error)"))
    }
  }

  /// Deletes items as they expire, until the task is cancelled.
  func run() async throws {
    while true {
      let seen: Int = trackCount.value
      var untilNext: Duration? = Self.longestSleep
      do {
        untilNext = try await onBlockingThreads { try await self.removeExpired() }
      } catch {
        try Task.checkCancellation()
        report(.warning("\(setting) cannot clear \(place): \(error)"))
      }
      if untilNext == nil { try await trackCount.wait { $0 != seen } }
      try await Task.sleep(for: min(max(untilNext ?? lifetime, Self.shortestSleep), Self.longestSleep))
    }
  }

  /// Deletes the expired items that are unchanged and have no writer, and stops tracking the other expired
  /// items. Returns the time until the next item expires, or nil if no item is tracked.
  private func removeExpired() async throws -> Duration? {
    let cutoff: Int64 = Self.milliseconds(before: lifetime)
    var removed: Int = 0
    defer {
      if removed > 0 {
        report(.notice("Removed \(counted(removed, "item")) from \(place), as \(setting) says."))
      }
    }
    while true {
      try Task.checkCancellation()
      let oldestPlace: String = "SELECT sent FROM items ORDER BY time LIMIT 1"
      guard let scope = try sent?.path.bytes ?? database.query(oldestPlace).first?.blob(0) else { return nil }
      let rows: [Database.Row] = try database.query(
        "SELECT folder, name, fingerprint, time FROM items WHERE sent = ? ORDER BY time LIMIT ?",
        scope,
        Self.itemsAtATime)
      guard let oldest = rows.first?.integer(3) else { return nil }
      guard oldest <= cutoff else { return .milliseconds(oldest - cutoff) }
      let due: [Database.Row] = rows.filter { $0.integer(3) ?? 0 <= cutoff }
      guard let top = try sent?.open() ?? (try? Directory(at: LocalPath(bytes: scope))) else {
        try database.execute("DELETE FROM items WHERE sent = ? AND time <= ?", scope, cutoff, durable: false)
        continue
      }
      for (path, rows) in Dictionary(grouping: due, by: { $0.blob(0) ?? [] }) {
        var names: [[UInt8]] = LocalPath(bytes: path).components.map(Array.init)
        guard let folder = try? top.openDirectory(along: names) else { continue }
        do {
          let items: [ItemSnapshot] = rows.compactMap { unchanged($0, in: folder) }
          if !items.isEmpty, !names.isEmpty { try folder.allowWriting() }
          removed += try await remove(items, from: folder)
          // The folders that were created for the files of a kept folder are deleted with their last file.
          while !items.isEmpty, let name = names.popLast(),
            (try? top.openDirectory(along: names).removeEmptyDirectory(name)) != nil
          {}
        } catch {
          report(.warning("\(setting) leaves some items in \"\(folder.path)\": \(error)"))
        }
      }
      // The rows stay if the task was cancelled, because an interrupted scan does not show that an item has
      // changed.
      try Task.checkCancellation()
      try database.transaction(durable: false) { connection in
        for row in due {
          try connection.execute(
            "DELETE FROM items WHERE sent = ? AND folder = ? AND name = ? AND time <= ?", scope,
            row.blob(0),
            row.blob(1), cutoff)
        }
      }
    }
  }

  /// Returns a snapshot of a row's item, or nil if the item has gone, has changed or has a writer.
  private func unchanged(_ row: Database.Row, in folder: Directory) -> ItemSnapshot? {
    guard let name = row.blob(1), let item = try? ItemSnapshot(of: name, in: folder),
      item.fingerprint.bigEndianBytes == row.blob(2), item.isFreeOfWriters(in: folder)
    else { return nil }
    return item
  }

  /// Deletes the items that are still unchanged after a move into a hidden folder. Returns their number.
  private func remove(_ items: [ItemSnapshot], from folder: Directory) async throws -> Int {
    try recover(folder)
    guard !items.isEmpty else { return 0 }
    _ = try folder.makeDirectoryIfAbsent(Self.expiringFolder, permissions: 0o700)
    let aside: Directory = try folder.openDirectory(Self.expiringFolder)
    // Another command may be clearing the same Sent folder.
    guard aside.tryLock() else { return 0 }
    let moves: [Result<Bool, SystemError>] = await folder.move(items, to: aside)
    var passed: Set<[UInt8]> = []
    for (item, move) in zip(items, moves) where (try? move.get()) == true { passed.insert(item.name) }
    for name in try aside.names() where !passed.contains(name) {
      try aside.move(name, to: folder, mayLink: true)
    }
    try folder.rename(Self.expiringFolder, to: Self.expiredFolder, in: folder)
    try folder.removeTree(Self.expiredFolder)
    return passed.count
  }

  /// Finishes a deletion that a crash interrupted, and moves back the items that had not passed their check.
  private func recover(_ folder: Directory) throws {
    try folder.removeTree(Self.expiredFolder)
    guard try folder.status(of: Self.expiringFolder) != nil else { return }
    let aside: Directory = try folder.openDirectory(Self.expiringFolder)
    guard aside.tryLock() else { return }
    for name in try aside.names() { try aside.move(name, to: folder, mayLink: true) }
    try folder.removeEmptyDirectory(Self.expiringFolder)
  }

  /// Returns the time that lies `age` before now, in milliseconds since 1970.
  private static func milliseconds(before age: Duration) -> Int64 {
    Int64((FileTime(seconds: 0).age - age) / .milliseconds(1))
  }
}
