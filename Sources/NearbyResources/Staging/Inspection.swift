import NearbyPlatform
import NearbyWire

/// Checks a staged tree against its manifest, just before `Commit` moves it into the inbox.
///
/// The check is needed because other programs also change files in `.ferry`, such as cleanup jobs, virus
/// scanners and sync tools. It compares kinds, sizes and times, and reads no content.
struct Inspection {
  let tree: StagedTree
  private let manifest: Manifest
  private let findings: StagedTree.Findings
  private var cursor: TreeCursor

  init(_ tree: StagedTree) {
    self.tree = tree
    manifest = tree.manifest
    findings = tree.findings.withLock { $0 }
    cursor = TreeCursor(tree)
  }

  /// Returns whether a newly staged item is still as it was written, and the inbox files that it relies on
  /// are unchanged.
  mutating func isIntact(_ item: StagedTree.Item) throws -> Bool {
    var inbox: TreeCursor? = findings.existing.map { TreeCursor($0) }
    if let survey = tree.survey, !survey.stillHolds(in: try ExistingFiles(manifest, at: [], in: tree.area)) {
      return false
    }
    for index in tree.indices(of: item) {
      if findings.unstaged.contains(index) {
        guard let found = findings.existing?[index] else { continue }
        guard (try? inbox?.status(of: index))?.stamp == found.stamp else { return false }
      } else {
        guard let status = try status(of: index), try isAsWritten(status, index) else { return false }
      }
    }
    return true
  }

  /// Returns whether an interrupted commit of `item` can be continued, which requires that each entry is
  /// still staged or has moved into the inbox. It is always false for an update, which starts again instead.
  mutating func isRecoverable(_ item: StagedTree.Item) throws -> Bool {
    // An update is idempotent, so it is compared and committed again from the start instead.
    guard tree.arrangement != .update else { return false }
    let hasWitness: Bool = try tree.area.hasWitness
    var inbox = TreeCursor(try ExistingFiles(manifest, at: [], in: tree.area))
    var movedDepth: Int = .max
    for index in item.entries where manifest.depth(of: index) <= movedDepth {
      movedDepth = .max
      if let status = try status(of: index) {
        guard tree.isStream || (hasKindAndSize(status, index) && hasTime(status, index)) else { return false }
      } else {
        // The user may have moved a whole item out of the inbox since. An entry inside an item leaves the
        // staging area separately only in a merge, so it must be in the inbox.
        guard hasWitness, manifest.depth(of: index) == 0 || (try? inbox.status(of: index)) != nil else {
          return false
        }
        movedDepth = manifest.depth(of: index)
      }
    }
    return true
  }

  private mutating func status(of index: Int) throws -> FileStatus? {
    try unlessMissing { try cursor.status(of: index) }
  }

  private mutating func isAsWritten(_ status: FileStatus, _ index: Int) throws -> Bool {
    if let stream = findings.stream, manifest[index].kind == .file {
      return status.kind == .file && status.size == stream.size
        && (status.inode == stream.inode || tree.area.folder.isRemote)
    }
    guard hasKindAndSize(status, index) else { return false }
    if hasTime(status, index) { return true }
    // The file system may be unable to store the offered time. If so, setting it again gives the same result.
    try cursor.folder(holding: index).setModified(manifest[index].modified, of: tree.localName(of: index))
    return try self.status(of: index)?.modified == status.modified
  }

  /// Returns whether `status` has the kind, and for a file the size, of the manifest's entry at `index`.
  private func hasKindAndSize(_ status: FileStatus, _ index: Int) -> Bool {
    switch manifest[index].kind {
    case .folder: status.kind == .directory
    case .link: status.kind == .symlink
    case .file: status.kind == .file && status.size == manifest[index].size
    }
  }

  private func hasTime(_ status: FileStatus, _ index: Int) -> Bool {
    status.kind != .file || manifest[index].modified.isKept(as: status.modified)
  }
}
