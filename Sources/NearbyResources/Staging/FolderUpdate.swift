import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Completes an update after `Placement` has moved the staged entries into the inbox. It moves the entries
/// that the new version lacks to `Replaced`, unless the sender excludes them, and corrects names, times and
/// permissions.
///
/// Entries that the new version lacks are moved last. After every step, each old entry is either in its place
/// or in `Replaced`, so after a crash the update can simply start again.
final class FolderUpdate {
  /// The digests of the entries that now equal the sender's. They may be saved to `KnownCopies` once
  /// everything is flushed.
  private(set) var pairs: [UInt64] = []
  private let replaced: ReplacedFolder
  private let tree: StagedTree
  private let manifest: Manifest
  private let survey: UpdateSurvey
  private let findings: StagedTree.Findings
  private let rootNames: Set<[UInt8]>
  private let rootSpellings: Spellings
  private lazy var allowedPermissions: UInt16? = try? tree.area.allowedPermissions()

  init(_ tree: StagedTree, survey: UpdateSurvey, replaced: ReplacedFolder) {
    self.tree = tree
    self.survey = survey
    self.replaced = replaced
    manifest = tree.manifest
    findings = tree.findings.withLock { $0 }
    rootNames = Set(manifest.roots.map(manifest.name))
    rootSpellings = Spellings(in: tree.area.inbox)
  }

  /// Completes the update of the top-level entry `root`, whose name in the inbox is `name`. Entries that the
  /// new version lacks move to `Replaced`, unless the sender excludes them. The offered entries get their
  /// offered names, times and permissions.
  func finish(_ root: Int, named name: [UInt8], flushing flusher: Flusher) throws {
    try finish(root, named: name, in: tree.area.inbox, flusher)
    if !survey.isUpToDate(root) { try rootSpellings.adopt(name, unlessAmong: rootNames, after: flusher) }
    pairs += manifest.subtree(at: root).compactMap { survey.pairs[$0] }
  }

  /// Removes from `Replaced` the files that the update only renamed, because the inbox has their bytes under
  /// the new path. The files at the new paths must already be flushed.
  func removeRenamedFiles() throws {
    var cursor = TreeCursor(try ExistingFiles(manifest, at: [], in: tree.area))
    for (index, old) in survey.renamed.sorted(by: { $0.key < $1.key }) {
      // An error is ignored, because it only leaves a redundant copy in `Replaced`.
      try? replaced.remove(old.path, ifSameAs: cursor.file(at: index))
    }
  }

  private func finish(_ index: Int, named name: [UInt8], in parent: Directory, _ flusher: Flusher) throws {
    guard !survey.isUpToDate(index), let status = try parent.status(of: name), isAsPlaced(status, index)
    else {
      return
    }
    if status.kind == .directory {
      let folder: Directory = try parent.openDirectory(name)
      let children: [Int] = manifest.children(of: index)
      let names: [[UInt8]] = children.map { findings.altered[$0] ?? manifest.name(of: $0) }
      for (child, name) in zip(children, names) { try finish(child, named: name, in: folder, flusher) }
      let present: [[UInt8]] = try folder.names()
      if present != names {
        try folder.whileWritable(status) {
          try reconcile(folder, holding: present, toHold: names, at: manifest.path(of: index), flusher)
        }
        try flusher.add(folder)
      }
    }
    if let final = try adjust(name, in: parent, status, to: manifest[index]),
      let pair = KnownCopies.pair(theirs: manifest.mark(of: index), ours: final)
    {
      pairs.append(pair)
    }
  }

  /// Returns whether an inbox entry still looks as the commit left it. If not, another program has changed it
  /// since the inspection, and the update leaves it alone.
  private func isAsPlaced(_ status: FileStatus, _ index: Int) -> Bool {
    if findings.unstaged.contains(index) { return findings.existing?[index]?.stamp == status.stamp }
    let offered: Manifest.Attributes = manifest[index]
    return switch offered.kind {
    case .folder: status.kind == .directory
    case .link: status.kind == .symlink
    case .file:
      status.kind == .file && status.size == offered.size
        && (offered.size == 0 || offered.modified.isKept(as: status.modified))
    }
  }

  /// Gives the `offered` names in `folder` their offered spelling, and moves the other `present` entries to
  /// `Replaced` unless the sender excludes them.
  private func reconcile(
    _ folder: Directory, holding present: [[UInt8]], toHold offered: [[UInt8]], at path: [UInt8],
    _ flusher: Flusher
  ) throws {
    let wanted = Set(offered)
    let unlisted: Set<[UInt8]> = wanted.subtracting(present)
    let spellings = Spellings(in: folder)
    for name in unlisted { try spellings.adopt(name, unlessAmong: wanted, after: flusher) }
    // A file system may list an offered entry under another spelling, and that entry must not count as a
    // stray.
    let respelled = Set(unlisted.map(NameCandidates.folded))
    for name in present where !wanted.contains(name) && !respelled.contains(NameCandidates.folded(name)) {
      guard let status = try folder.status(of: name) else { continue }
      let stray: [UInt8] = LocalPath(bytes: path).appending(name).bytes
      switch survey.strays.fate(of: stray) {
      case .leaves: try replaced.take(name, status, from: folder, at: stray)
      case .isThinned where status.kind == .directory:
        let inner: Directory = try folder.openDirectory(name)
        try inner.whileWritable(status) {
          try reconcile(inner, holding: try inner.names(), toHold: [], at: stray, flusher)
        }
        try flusher.add(inner)
      case .isThinned, .stays: break
      }
    }
  }

  /// Gives an entry its offered modification time and permissions, and returns its status afterwards. The
  /// umask applies, the owner can always read the entry, and a symlink's permissions are left alone.
  private func adjust(
    _ name: [UInt8], in folder: Directory, _ status: FileStatus, to offered: Manifest.Attributes
  )
    throws -> FileStatus?
  {
    // As for a new entry, the umask applies, and the owner can always read what it received.
    let ownerAccess: UInt16 = offered.kind == .folder ? 0o500 : 0o400
    let permissions: UInt16? = allowedPermissions.map { allowed in
      (offered.permissions & allowed) | ownerAccess
    }
    var hasChanged: Bool = offered.kind == .folder
    if let permissions, offered.kind != .link, permissions != status.permissions {
      if offered.kind == .folder {
        try folder.openDirectory(name).setPermissions(permissions)
      } else {
        try folder.setPermissions(permissions, of: name)
      }
      hasChanged = true
    }
    if offered.kind == .folder || !offered.modified.isKept(as: status.modified) {
      try folder.setModified(offered.modified, of: name)
      hasChanged = true
    }
    return hasChanged ? try folder.status(of: name) : status
  }
}
