import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The files that the inbox already has at the paths of an offer's files.
///
/// `Assembly` compares them with the source to avoid fetching them, and `Inspection` later checks that they
/// have not changed. With no indices, the value is only a `TreeLayout` for opening the inbox's entries.
struct ExistingFiles: TreeLayout {
  /// The state of an inbox file at the time when it was found.
  struct Found {
    let size: Int64
    let stamp: UInt64
    /// The file's current path in the inbox if an update offers it under another path, and otherwise nil.
    var oldPath: [UInt8]?
  }

  let manifest: Manifest
  private let inbox: Directory
  private var found: [Int: Found] = [:]

  /// Finds the inbox's files for the offered files at `indices` that are not empty. Nothing is checked
  /// beneath a folder that is missing or cannot be merged into, so a new top-level item costs one system
  /// call.
  init(_ manifest: Manifest, at indices: some Sequence<Int>, in area: StagingArea) throws {
    self.manifest = manifest
    inbox = area.inbox
    let rule = try MergeRule(area)
    var cursor = TreeCursor(self)
    // Entries deeper than this depth are skipped, because their folder is missing or cannot be merged into.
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

  /// Forgets the files whose offered paths the file system may treat as the same path, such as `a.txt` and
  /// `A.txt`. Otherwise one entry could replace the inbox file that another entry relies on.
  mutating func forgetLookalikes() {
    let alike: [Int: [Int]] = Dictionary(grouping: found.keys) {
      NameCandidates.folded(manifest.path(of: $0))
    }
    for index in alike.values.lazy.filter({ $0.count > 1 }).joined() { found[index] = nil }
  }

  /// Adds the inbox files that an update seems to have renamed, as the existing versions of their new paths.
  /// Empty files are skipped, and so is a new path that already has a file of the offered size and time.
  mutating func addRenamed(_ survey: UpdateSurvey) {
    for (index, old) in survey.renamed where old.status.size > 0 && !survey.unmoved.contains(index) {
      found[index] = Found(size: old.status.size, stamp: old.status.stamp, oldPath: old.path)
    }
  }

  /// Opens the inbox's version of the entry at `index`. Returns nil if it cannot be opened.
  func open(_ index: Int) -> File? {
    var cursor = TreeCursor(self)
    return open(index, using: &cursor)
  }

  func open(_ index: Int, using cursor: inout TreeCursor) -> File? {
    guard let oldPath = found[index]?.oldPath else { return try? cursor.file(at: index) }
    let path = LocalPath(bytes: oldPath)
    let parent: Directory? = try? path.components.dropLast().reduce(inbox) { folder, name in
      try folder.openDirectory(Array(name))
    }
    return try? parent?.openFile(path.name)
  }

  /// Adds the inbox's files at `indices` to `flusher`, because the receipt will state that they are on disk.
  /// The commit flushes their folders.
  func flush(_ indices: Set<Int>, with flusher: Flusher) throws {
    var cursor = TreeCursor(self)
    for index in indices.sorted() where found[index] != nil {
      let file: File
      do {
        file = try cursor.file(at: index)
      } catch {
        // An unreadable file never compares as identical, and a missing file fails the inspection.
        guard error.isDenied || error.isMissing else { throw error }
        continue
      }
      try flusher.add(file)
    }
  }

  func folder(holdingRoot index: Int) -> Directory { inbox }

  func localName(of index: Int) -> [UInt8] { manifest.name(of: index) }
}
