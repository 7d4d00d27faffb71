import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// A database that records which device sent each top-level folder of an inbox, so that no other device can
/// update the folder.
///
/// `Commit` writes and checks the records, and the calls block. A folder belongs to the device that added it,
/// whoever merges files into it later. A folder without a record, such as a folder from version 0.2, goes to
/// the first device that updates it.
package final class SenderNotes: Sendable {
  /// A handle that records and checks folder ownership on behalf of one sending device.
  package struct Sender: Sendable {
    fileprivate let id: [UInt8]
    fileprivate let formerIDs: [[UInt8]]
    fileprivate let database: Database
  }

  private static let migrations: [String] = [
    "CREATE TABLE senders (folder BLOB PRIMARY KEY, sender BLOB NOT NULL) WITHOUT ROWID"
  ]

  private let database: Database

  /// Opens the database at `path`, which must be on a local disk. One database serves any number of inboxes.
  package init(at path: LocalPath, warn: @escaping @Sendable (String) -> Void) throws {
    database = try Database(at: path, migrations: Self.migrations, ifDamaged: .rebuild(warn: warn))
  }

  /// Returns the handle for the device `id`. The device may also update folders that were recorded under one
  /// of `formerIDs`.
  package func sender(_ id: [UInt8], formerly formerIDs: [[UInt8]] = []) -> Sender {
    Sender(id: id, formerIDs: formerIDs, database: database)
  }
}

extension SenderNotes.Sender {
  /// Records durably that the top-level folders `names` belong to this device.
  func claim(_ names: [[UInt8]], in inbox: Directory) throws {
    guard !names.isEmpty else { return }
    try database.transaction(durable: true) { connection in
      for name in names {
        try connection.execute("INSERT OR REPLACE INTO senders VALUES (?, ?)", Self.key(name, in: inbox), id)
      }
    }
  }

  /// Throws `.declined` if the inbox has another device's folder under one of the names.
  func checkMayUpdate(_ names: [[UInt8]], in inbox: Directory) throws {
    let spellings = Spellings(in: inbox)
    for name in names where try inbox.statusUnlessForbidden(of: name)?.kind == .directory {
      let others: [Database.Row] = try database.query(
        "SELECT sender FROM senders WHERE folder = ? AND sender != ?",
        Self.key(try spellings.listed(name), in: inbox), id)
      guard let other = others.first?.blob(0), !formerIDs.contains(other) else { continue }
      throw NearbyError(
        .declined,
        "a device may update only a folder that it sent, and the inbox's \"\(printable(name))\" came from "
          + "another. Move that out of the inbox and send again, or send with --separate")
    }
  }

  /// Returns a folder's database key. The key is a digest of its path, so that the database keeps no names of
  /// folders that the user has deleted.
  private static func key(_ name: [UInt8], in inbox: Directory) -> [UInt8] {
    ResourceID(derivedFrom: inbox.path.appending(name).bytes).bytes
  }
}

extension StagedTree {
  /// Throws `.declined` if the tree is an update that comes from a stranger, or that would change a folder
  /// that another device sent.
  func checkUpdate(under options: ReceiveOptions) throws {
    guard arrangement == .update else { return }
    guard !options.isStranger else { throw NearbyError(.declined, "it takes no updates from this device") }
    try options.sender?.checkMayUpdate(manifest.roots.map(manifest.name), in: area.inbox)
  }
}
