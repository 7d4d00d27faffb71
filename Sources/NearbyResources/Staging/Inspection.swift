import NearbyPlatform
import NearbyWire

/// Checks what is staged against the manifest, since other programs reach into `.ferry` too: a job that deletes
/// old files, a virus scanner, a sync tool.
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

  /// Whether an item that has just been staged is still as it was written.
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

  /// Whether an item whose commit a crash interrupted is accounted for: each entry is still staged, or has moved.
  mutating func isRecoverable(_ item: StagedTree.Item) throws -> Bool {
    // Doing an update twice gives what doing it once does, so it is compared and committed anew.
    guard tree.arrangement != .update else { return false }
    let hasWitness: Bool = try tree.area.hasWitness
    var inbox = TreeCursor(try ExistingFiles(manifest, at: [], in: tree.area))
    var movedDepth: Int = .max
    for index in item.entries where manifest.depth(of: index) <= movedDepth {
      movedDepth = .max
      if let status = try status(of: index) {
        guard tree.isStream || (hasShape(status, index) && hasTime(status, index)) else { return false }
      } else {
        // A whole item may have been taken out of the inbox since. A part of one leaves only in a merge.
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
    guard hasShape(status, index) else { return false }
    if hasTime(status, index) { return true }
    // A file system that cannot hold this time gives the same answer after another try.
    try cursor.folder(holding: index).setModified(manifest[index].modified, of: tree.localName(of: index))
    return try self.status(of: index)?.modified == status.modified
  }

  private func hasShape(_ status: FileStatus, _ index: Int) -> Bool {
    switch manifest[index].kind {
    case .folder: status.kind == .directory
    case .link: status.kind == .link
    case .file: status.kind == .file && status.size == manifest[index].size
    }
  }

  private func hasTime(_ status: FileStatus, _ index: Int) -> Bool {
    status.kind != .file || manifest[index].modified.isKept(as: status.modified)
  }
}
