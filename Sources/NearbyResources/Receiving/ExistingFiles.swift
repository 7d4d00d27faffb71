import Nearby
import NearbyPlatform
import NearbyWire

/// The files already in the inbox at the paths that a manifest offers.
struct ExistingFiles: TreeLayout {
  struct Found {
    let size: Int64
    let stamp: UInt64
  }

  let manifest: Manifest
  private let area: StagingArea
  private var found: [Int: Found] = [:]

  /// Costs one look-up for each top-level item that is new.
  init(_ manifest: Manifest, in area: StagingArea) throws {
    self.manifest = manifest
    self.area = area
    let rule: MergeRule = try MergeRule(area)
    var cursor: TreeCursor = TreeCursor(self)
    var absentDepth: Int = .max
    for index in manifest.indices where manifest.depth(of: index) <= absentDepth {
      let status: FileStatus? = try? cursor.status(of: index)
      let attributes: Manifest.Attributes = manifest[index]
      let isMerged: Bool = attributes.kind == .folder && status.map(rule.allowsMerging) == true
      absentDepth = isMerged ? .max : manifest.depth(of: index)
      if let status, status.kind == .file, attributes.size > 0 {
        found[index] = Found(size: status.size, stamp: status.stamp)
      }
    }
  }

  subscript(index: Int) -> Found? { found[index] }

  func open(_ index: Int) -> File? {
    var cursor: TreeCursor = TreeCursor(self)
    return try? cursor.file(at: index)
  }

  /// The receipt will vouch for these files, so they must be as they were, and on disk.
  func confirm(_ indices: Set<Int>) throws {
    var cursor: TreeCursor = TreeCursor(self)
    let flushesEach: Bool = !area.flushesAtOnce(entryCount: manifest.count)
    for index in indices.sorted() {
      guard (try? cursor.status(of: index))?.stamp == found[index]?.stamp else {
        throw NearbyError(.interrupted, "the inbox changed while it was being compared")
      }
      guard flushesEach else { continue }
      do {
        try cursor.file(at: index).flush()
        try cursor.folder(holding: index).flush()
      } catch {
        guard error.isDenied else { throw error }
        // An unreadable file never compares as identical, so nothing is vouched for.
      }
    }
  }

  func folder(holdingRoot index: Int) -> Directory { area.inbox }

  func localName(of index: Int) -> [UInt8] { manifest.name(of: index) }
}
