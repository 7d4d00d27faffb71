import Nearby
import NearbyPlatform
import NearbyWire

/// A private folder under `.ferry/` for one transfer, or for the small items of one shared offer. It is locked
/// for as long as this value lives, or until its folder is unlocked.
///
/// Its name is random and the top-level items in it are numbered, so nothing that a sender chose shows
/// near the top of the inbox before it is complete.
struct StagingArea: Sendable {
  enum Kind: String {
    case resumable = "partial-"
    /// Several items have a slot in it. It is kept only for those that were being committed.
    case shared = "partial-items-"
    case scrap = "scrap-"

    func newName() -> [UInt8] { Array((rawValue + ResourceID().description).utf8) }

    func matches(_ name: [UInt8]) -> Bool { name.starts(with: rawValue.utf8) }
  }

  static let parentName: [UInt8] = Array(".ferry".utf8)
  private static let witnessName: [UInt8] = Array("witness".utf8)

  let inbox: Directory
  let parent: Directory
  let folder: Directory
  let name: [UInt8]

  static func name(ofSlot number: Int) -> [UInt8] { Array(String(number).utf8) }

  /// How long an unused area with this name is kept; nil if the name is not an area's.
  static func lifetime(of name: [UInt8], partials: Duration) -> Duration? {
    if Kind.resumable.matches(name) { return partials }
    return Kind.scrap.matches(name) ? min(partials, .seconds(60)) : nil
  }

  /// Nil if there is no such area.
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

  /// Whether what is missing here has moved into the inbox, rather than been cleared away by another program.
  var hasWitness: Bool { get throws { try folder.status(of: Self.witnessName) != nil } }

  /// Leaves an empty, ancient file, which whatever clears away staged files is likely to take too.
  func placeWitness() throws {
    guard try !hasWitness else { return }
    try folder.createFile(Self.witnessName).setModified(FileTime(seconds: 0))
  }

  /// The permissions that the umask, or the inbox's access list, lets a new entry have.
  func allowedPermissions() throws -> UInt16 {
    let probe: [UInt8] = Array("probe".utf8)
    defer { try? folder.remove(probe) }
    return try folder.createFile(probe, permissions: 0o777).status().permissions
  }

  /// Removes the area in one step, so a half-removed one is never taken for a half-delivered one.
  func discard() {
    let scrap: [UInt8] = Kind.scrap.newName()
    do {
      try parent.rename(name, to: scrap, in: parent)
      try parent.flush()
      try parent.removeTree(scrap)
    } catch {
      // Expiry collects what is left.
    }
  }

  /// For an area that no record depends on any more.
  func removeLeftovers() {
    try? folder.remove(Self.witnessName)
    if (try? parent.removeEmptyDirectory(name)) == nil { try? parent.removeTree(name) }
  }
}

extension NearbyError {
  static let stagingDisturbed = NearbyError(
    .storage, "another program changed the unfinished files in the inbox's .ferry folder")
}
