import Nearby
import NearbyPlatform
import NearbyWire

/// One transfer's private folder under `.ferry/`, locked for as long as this value lives.
///
/// Its name is random and the top-level items in it are numbered, so nothing that a sender chose shows
/// near the top of the inbox before it is complete.
struct StagingArea: Sendable {
  static let parentName: [UInt8] = Array(".ferry".utf8)
  private static let resumablePrefix: String = "partial-"
  private static let scrapPrefix: String = "scrap-"

  let inbox: Directory
  let parent: Directory
  let folder: Directory
  private let name: [UInt8]

  static func newName(isResumable: Bool) -> [UInt8] {
    Array(((isResumable ? resumablePrefix : scrapPrefix) + ResourceID().description).utf8)
  }

  static func name(ofRoot index: Int) -> [UInt8] { Array(String(index).utf8) }

  /// How long an unused area with this name is kept; nil if the name is not an area's.
  static func lifetime(of name: [UInt8], partials: Duration) -> Duration? {
    if name.starts(with: resumablePrefix.utf8) { return partials }
    return name.starts(with: scrapPrefix.utf8) ? min(partials, .seconds(60)) : nil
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

  /// Whether one flush of the file system replaces a flush of each item.
  func flushesAtOnce(entryCount: Int) -> Bool {
    entryCount > EngineLimits.separateFlushes && folder.flushesAsAWhole
  }

  /// Makes everything staged durable.
  ///
  /// After a failed flush the kernel may go on showing bytes that it never wrote, and say nothing the
  /// next time. So the area is discarded.
  func flush(entryCount: Int) throws {
    do {
      if flushesAtOnce(entryCount: entryCount) {
        try folder.flushFileSystem()
      } else {
        try Self.flushTree(folder)
      }
    } catch {
      discard()
      throw error
    }
  }

  /// Removes the area in one step, so a half-removed one is never taken for a half-delivered one.
  func discard() {
    let scrap: [UInt8] = Self.newName(isResumable: false)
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
    if (try? parent.removeEmptyDirectory(name)) == nil { try? parent.removeTree(name) }
  }

  private static func flushTree(_ folder: Directory) throws(SystemError) {
    for name in try folder.names() {
      switch try folder.status(of: name)?.kind {
      case .file: try folder.openFile(name).flush()
      case .directory: try flushTree(try folder.openDirectory(name))
      default: break
      }
    }
    try folder.flush()
  }
}

extension Directory {
  func checkSpace(for needed: Int64, name: String) throws {
    guard needed > 0, let free = try freeSpace(), needed > free else { return }
    throw NearbyError(
      .noSpace,
      "cannot write \"\(name)\": the inbox has \(formattedSize(free)) free and needs \(formattedSize(needed)). "
        + "Free some space and it will resume.")
  }
}
