import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Remembers which device sent each top-level folder of an inbox, so that no other device updates it.
///
/// `Commit` writes the notes and checks them. A folder belongs to the device that added it, whoever merges files
/// into it later. One without a note, as from version 0.2, goes to the first device that updates it. Its calls block.
package final class SenderNotes: Sendable {
  /// One device, as these notes know it.
  package struct Sender: Sendable {
    fileprivate let id: [UInt8]
    fileprivate let formerIDs: [[UInt8]]
    fileprivate let database: Database
  }

  private static let migrations: [String] = [
    "CREATE TABLE senders (folder BLOB PRIMARY KEY, sender BLOB NOT NULL) WITHOUT ROWID"
  ]

  private let database: Database

  /// One file serves any number of inboxes. It must be on a local disk.
  package init(at path: LocalPath, warn: @escaping @Sendable (String) -> Void) throws {
    database = try Database(at: path, migrations: Self.migrations, ifDamaged: .rebuild(warn: warn))
  }

  package func sender(_ id: [UInt8], formerly formerIDs: [[UInt8]] = []) -> Sender {
    Sender(id: id, formerIDs: formerIDs, database: database)
  }
}

extension SenderNotes.Sender {
  /// Notes durably that these folders are this device's.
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

  /// A digest, so that the notes keep no names of what the user has deleted.
  private static func key(_ name: [UInt8], in inbox: Directory) -> [UInt8] {
    ResourceID(derivedFrom: inbox.path.appending(name).bytes).bytes
  }
}

extension StagedTree {
  /// Throws `.declined` if this is an update that its sender may not make.
  func checkUpdate(under options: ReceiveOptions) throws {
    guard arrangement == .update else { return }
    guard !options.isStranger else { throw NearbyError(.declined, "it takes no updates from this device") }
    try options.sender?.checkMayUpdate(manifest.roots.map(manifest.name), in: area.inbox)
  }
}
