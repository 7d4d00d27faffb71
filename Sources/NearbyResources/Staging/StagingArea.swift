import Nearby
import NearbyPlatform
import NearbyWire

/// A private folder under `.ferry/` in which one item, or the small items of one shared offer, are staged.
/// `Inbox` opens it, and it is locked for as long as this value lives or until its folder is unlocked.
///
/// Its name is random, and the top-level entries in it are named by numbers. No name that a sender chose
/// therefore appears near the top of the inbox before the item is complete.
struct StagingArea: Sendable {
  /// The purpose of a staging area. The raw value is the prefix of the area's name.
  enum Kind: String {
    /// The area holds one item, and is kept after an interruption so that the item can resume.
    case resumable = "partial-"
    /// The area holds several small items. It is kept after an interruption only for items that were being
    /// committed.
    case shared = "partial-items-"
    /// The area holds an upload that cannot resume, or is being deleted.
    case scrap = "scrap-"

    func newName() -> [UInt8] { Array((rawValue + ResourceID().description).utf8) }

    func matches(_ name: [UInt8]) -> Bool { name.starts(with: rawValue.utf8) }
  }

  static let parentName: [UInt8] = Array(".ferry".utf8)
  private static let witnessName: [UInt8] = Array("witness".utf8)

  let inbox: Directory
  /// The `.ferry` folder that contains the area.
  let parent: Directory
  let folder: Directory
  let name: [UInt8]

  static func name(ofSlot number: Int) -> [UInt8] { Array(String(number).utf8) }

  /// Returns how long an unused area called `name` is kept, where `partials` is the lifetime of partial
  /// transfers. Returns nil if `name` is not the name of a staging area.
  static func lifetime(of name: [UInt8], partials: Duration) -> Duration? {
    if Kind.resumable.matches(name) { return partials }
    return Kind.scrap.matches(name) ? min(partials, .seconds(60)) : nil
  }

  /// Opens and locks an existing area, or returns nil if it does not exist. Throws `.interrupted` if it is
  /// already locked.
  init?(named name: [UInt8], in parent: Directory, of inbox: Directory) throws {
    guard try parent.status(of: name) != nil else { return nil }
    folder = try parent.openDirectory(name)
    guard folder.tryLock() else {
      throw NearbyError(.interrupted, "another process is receiving this transfer")
    }
    self.inbox = inbox
    self.parent = parent
    self.name = name
  }

  /// Whether the area has its witness, an empty file that a commit creates before it moves anything. If so, a
  /// missing staged entry has moved into the inbox, and was not deleted by a cleanup program.
  var hasWitness: Bool { get throws { try folder.status(of: Self.witnessName) != nil } }

  /// Creates the witness, an empty file dated 1970. A program that deletes old or empty staged files is
  /// likely to delete the witness too, which reveals the cleanup.
  func placeWitness() throws {
    guard try !hasWitness else { return }
    try folder.createFile(Self.witnessName).setModified(FileTime(seconds: 0))
  }

  /// Returns the permissions that the umask, or the inbox's access control list, allows a new entry to have.
  func allowedPermissions() throws -> UInt16 {
    let probe: [UInt8] = Array("probe".utf8)
    defer { try? folder.remove(probe) }
    return try folder.createFile(probe, permissions: 0o777).status().permissions
  }

  /// Deletes the area, and ignores errors. It is renamed first, so that a half-deleted area is never mistaken
  /// for a half-committed area.
  func discard() {
    let scrap: [UInt8] = Kind.scrap.newName()
    do {
      try parent.rename(name, to: scrap, in: parent)
      try parent.flush()
      try parent.removeTree(scrap)
    } catch {
      // `Inbox.removePartials` deletes whatever is left once it has expired.
    }
  }

  /// Deletes the area without the rename and flush of `discard`. Use it only when no journal record depends
  /// on the area.
  func removeLeftovers() {
    try? folder.remove(Self.witnessName)
    if (try? parent.removeEmptyDirectory(name)) == nil { try? parent.removeTree(name) }
  }
}

extension NearbyError {
  static let stagingDisturbed = NearbyError(
    .storage, "another program changed the unfinished files in the inbox's .ferry folder")
}
