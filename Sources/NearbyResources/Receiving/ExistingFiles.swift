import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The files already in the inbox at the paths that a manifest offers.
struct ExistingFiles: TreeLayout {
  struct Found {
    let size: Int64
    let stamp: UInt64
    /// Where the file is, if it is one that an update has renamed.
    var oldPath: [UInt8]?
  }

  let manifest: Manifest
  private let inbox: Directory
  private var found: [Int: Found] = [:]

  /// Costs one look-up for each top-level item that is new.
  init(_ manifest: Manifest, at indices: some Sequence<Int>, in area: StagingArea) throws {
    self.manifest = manifest
    inbox = area.inbox
    let rule = try MergeRule(area)
    var cursor = TreeCursor(self)
    var absentDepth: Int = .max
    for index in indices where manifest.depth(of: index) <= absentDepth {
      absentDepth = manifest.depth(of: index)
      guard let status = try? cursor.status(of: index) else { continue }
      if manifest[index].kind == .folder, rule.allowsMerging(into: status, at: manifest.path(of: index)) {
        absentDepth = .max
      }
      if status.kind == .file, manifest[index].size > 0 {
        found[index] = Found(size: status.size, stamp: status.stamp)
      }
    }
  }

  subscript(index: Int) -> Found? { found[index] }

  /// Overlooks files that the file system may take for one, lest one entry replace what stands for another.
  mutating func forgetLookalikes() {
    let alike: [Int: [Int]] = Dictionary(grouping: found.keys) {
      NameCandidates.folded(manifest.path(of: $0))
    }
    for index in alike.values.lazy.filter({ $0.count > 1 }).joined() { found[index] = nil }
  }

  /// Lets the files that an update has renamed stand for their new paths.
  mutating func addRenamed(_ survey: UpdateSurvey) {
    for (index, old) in survey.renamed where old.status.size > 0 && !survey.unmoved.contains(index) {
      found[index] = Found(size: old.status.size, stamp: old.status.stamp, oldPath: old.path)
    }
  }

  func open(_ index: Int) -> File? {
    var cursor = TreeCursor(self)
    return open(index, using: &cursor)
  }

  func open(_ index: Int, using cursor: inout TreeCursor) -> File? {
    guard let path = found[index]?.oldPath.map({ LocalPath(bytes: $0) }) else {
      return try? cursor.file(at: index)
    }
    return try? path.components.dropLast().reduce(inbox) { try $0.openDirectory(Array($1)) }.openFile(
      path.name)
  }

  /// A receipt will vouch for these files, so they must be on disk. The commit flushes their folders.
  func flush(_ indices: Set<Int>, with flusher: Flusher) throws {
    var cursor = TreeCursor(self)
    for index in indices.sorted() where found[index] != nil {
      let file: File
      do {
        file = try cursor.file(at: index)
      } catch {
        // An unreadable file never compares as identical, and a missing one fails the inspection.
        guard error.isDenied || error.isMissing else { throw error }
        continue
      }
      try flusher.add(file)
    }
  }

  func folder(holdingRoot index: Int) -> Directory { inbox }

  func localName(of index: Int) -> [UInt8] { manifest.name(of: index) }
}
