import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// `keep-sent` and `keep-replaced`: notes each item as Ferry puts it in Sent or in `Replaced`, and removes it when
/// its time is up if it is still as noted.
///
/// What was not noted is never touched, and an item that has changed is the user's from then on. Its calls block.
final class SentRetention: Sendable {
  enum Place: String {
    case sent = "Sent"
    case replaced = "Replaced"
  }

  /// An item as it was when it had just been moved.
  struct Note: Sendable {
    let name: [UInt8]
    let fingerprint: UInt128

    /// Nil if it has gone, or holds something that a later look could not check.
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
  /// Items are checked once more in this hidden folder, where nobody can newly find them.
  private static let doubtful: [UInt8] = Array(".ferry-expiring".utf8)
  /// The same folder once all in it has passed.
  private static let condemned: [UInt8] = Array(".ferry-expired".utf8)
  private static let itemsAtATime: Int = 1000
  /// Sleep does not count a suspend or follow the clock, and a disk that is away may come back.
  private static let longestRest: Duration = .seconds(3600)
  /// Lets the items of one drop go together.
  private static let shortestRest: Duration = .seconds(1)

  /// Nil for `Replaced`, of which each inbox has its own. Notes are filed under the path of their place.
  private let sent: AnchoredFolder?
  private let place: String
  private let setting: String
  private let lifetime: Duration
  private let database: Database
  private let report: @Sendable (Event) -> Void
  private let noteCount = Watched<Int>(0)

  /// Nil if the setting for that place is off.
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

  /// For items in `Replaced`.
  func note(_ paths: [LocalPath]) {
    for (parent, items) in Dictionary(grouping: Set(paths), by: \.parent) {
      guard let folder = try? Directory(at: parent) else { continue }
      note(items.compactMap { Note($0.name, in: folder) }, in: folder)
    }
  }

  /// `folder` is the place or lies in it. A note that is lost only means that the item stays.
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
      noteCount.update { $0 += 1 }
    } catch {
      report(.warning("\(setting) will not remove what has just moved to \(place): \(error)"))
    }
  }

  /// Works until cancelled.
  func run() async throws {
    while true {
      let seen: Int = noteCount.value
      var rest: Duration? = Self.longestRest
      do {
        rest = try await onBlockingThreads { try await self.removeExpired() }
      } catch {
        try Task.checkCancellation()
        report(.warning("\(setting) cannot clear \(place): \(error)"))
      }
      if rest == nil { try await noteCount.wait { $0 != seen } }
      try await Task.sleep(for: min(max(rest ?? lifetime, Self.shortestRest), Self.longestRest))
    }
  }

  /// Returns the time until the next item is due, or nil if there is none.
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
          // The folders that took the files of a kept folder go with their last file.
          while !items.isEmpty, let name = names.popLast(),
            (try? top.openDirectory(along: names).removeEmptyDirectory(name)) != nil
          {}
        } catch {
          report(.warning("\(setting) leaves some items in \"\(folder.path)\": \(error)"))
        }
      }
      // A look that was cut short says nothing about the item.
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

  private func unchanged(_ row: Database.Row, in folder: Directory) -> ItemSnapshot? {
    guard let name = row.blob(1), let item = try? ItemSnapshot(of: name, in: folder),
      item.fingerprint.bigEndianBytes == row.blob(2), item.isFreeOfWriters(in: folder)
    else { return nil }
    return item
  }

  private func remove(_ items: [ItemSnapshot], from folder: Directory) async throws -> Int {
    try settle(folder)
    guard !items.isEmpty else { return 0 }
    try folder.makeDirectory(Self.doubtful, permissions: 0o700)
    let aside: Directory = try folder.openDirectory(Self.doubtful)
    // Two watchers may share one Sent.
    guard aside.tryLock() else { return 0 }
    let moves: [Result<Bool, SystemError>] = await folder.move(items, to: aside)
    let passed = Set<[UInt8]>(zip(items, moves).filter { (try? $1.get()) == true }.map(\.0.name))
    for name in try aside.names() where !passed.contains(name) {
      try aside.move(name, to: folder, mayLink: true)
    }
    try folder.rename(Self.doubtful, to: Self.condemned, in: folder)
    try folder.removeTree(Self.condemned)
    return passed.count
  }

  /// Finishes a removal that a crash interrupted, and puts back what had not passed its check.
  private func settle(_ folder: Directory) throws {
    try folder.removeTree(Self.condemned)
    guard try folder.status(of: Self.doubtful) != nil else { return }
    let aside: Directory = try folder.openDirectory(Self.doubtful)
    guard aside.tryLock() else { return }
    for name in try aside.names() { try aside.move(name, to: folder, mayLink: true) }
    try folder.removeEmptyDirectory(Self.doubtful)
  }

  /// Since 1970.
  private static func milliseconds(before age: Duration) -> Int64 {
    Int64((FileTime(seconds: 0).age - age) / .milliseconds(1))
  }
}
