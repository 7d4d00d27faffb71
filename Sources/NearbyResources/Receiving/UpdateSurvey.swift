import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Finds, without reading any content, which entries of an update the inbox already has exactly as offered.
/// It knows that only of entries that an earlier update recorded in `KnownCopies`.
///
/// Those entries are *up to date*, and nothing is fetched, staged or flushed for them. A folder is up to date
/// only if everything in it is. The survey is made before staging, and `Inspection` checks it again before
/// the commit.
struct UpdateSurvey: Sendable {
  let known: KnownCopies
  let strays: Strays
  /// Whether an earlier attempt began to commit this update, and so may have changed the inbox without
  /// reporting it.
  let followsCommit: Bool
  /// The `KnownCopies` digest of each up-to-date entry, by manifest index. It is nil for all other entries.
  private(set) var pairs: [UInt64?]
  /// The manifest indices of the entries that are not known to be up to date.
  private(set) var unsettled: [Int] = []
  /// The inbox's old file for each offered file that seems to have been renamed or moved, by manifest index.
  private(set) var renamed: [Int: RenamedFiles.Old] = [:]
  /// The entries that are not known to be up to date, but that the inbox has with the offered size and time.
  private(set) var unmoved: Set<Int> = []
  /// Each offered folder that the inbox has, with the names in it that the update will displace.
  private var leaving: [(folder: Int, names: [[UInt8]])] = []
  private let manifest: Manifest
  private let rule: MergeRule

  init(_ manifest: Manifest, known: KnownCopies, strays: Strays, in area: StagingArea) throws {
    self.manifest = manifest
    self.known = known
    self.strays = strays
    rule = try MergeRule(area)
    followsCommit = try area.hasWitness
    pairs = Array(repeating: nil, count: manifest.count)
    let proven: Set<UInt64> = known.load(atMost: ResourceLimits.entries)
    let reservedNames: [Int] = [ReplacedFolder.name, StagingArea.parentName].map(NameCandidates.folded)
    for root in manifest.roots {
      let name: [UInt8] = manifest.name(of: root)
      guard !reservedNames.contains(NameCandidates.folded(name)) else {
        throw NearbyError(
          .declined,
          "an update cannot replace the inbox's own \"\(printable(name))\". Send it under another name")
      }
      try survey(root, named: name, in: area.inbox, proven: proven)
    }
    unsettled = manifest.indices.filter { !isUpToDate($0) }
    renamed = try findRenamed(in: area)
  }

  func isUpToDate(_ index: Int) -> Bool { pairs[index] != nil }

  var settledBytes: Int64 { unsettled.reduce(manifest.totalBytes) { $0 - manifest[$1].size } }

  /// Returns whether every up-to-date entry in the inbox is unchanged since the survey.
  func stillHolds(in inbox: ExistingFiles) -> Bool {
    var cursor = TreeCursor(inbox)
    return manifest.indices.allSatisfy { index in
      guard isUpToDate(index) else { return true }
      guard let status = try? cursor.status(of: index) else { return false }
      return pairs[index] == KnownCopies.pair(theirs: manifest.mark(of: index), ours: status)
    }
  }

  /// Compares the offered entry at `index`, and everything beneath it, with the entry `name` in `parent`.
  /// `proven` has the digests from `KnownCopies`. Throws `.declined` if another disk is mounted on an offered
  /// folder.
  private mutating func survey(_ index: Int, named name: [UInt8], in parent: Directory, proven: Set<UInt64>)
    throws
  {
    guard let status = try? parent.status(of: name) else { return }
    if manifest[index].kind == .folder, status.kind == .directory {
      guard rule.allowsMerging(into: status, at: manifest.path(of: index)) else {
        throw NearbyError(
          .declined,
          "an update cannot reach \"\(printable(manifest.path(of: index)))\", where another disk is mounted")
      }
      guard try surveyChildren(of: index, in: try parent.openDirectory(name), proven: proven) else { return }
    }
    if let pair = KnownCopies.pair(theirs: manifest.mark(of: index), ours: status), proven.contains(pair) {
      pairs[index] = pair
    }
    if !isUpToDate(index), Stems.Member(index, of: manifest).resembles(status) { unmoved.insert(index) }
  }

  /// Surveys the children of the offered folder at `index`. Returns whether `folder` contains exactly those
  /// children, and all of them are up to date.
  private mutating func surveyChildren(of index: Int, in folder: Directory, proven: Set<UInt64>) throws
    -> Bool
  {
    try Task.checkCancellation()
    let children: [Int] = manifest.children(of: index)
    let offered: [[UInt8]] = children.map(manifest.name)
    let present: [[UInt8]] = try folder.names()
    let isSameList: Bool = offered == present
    // The file system may confuse a new name with an old name that differs only in case. Such entries are not
    // surveyed, so both are staged, which keeps them distinct.
    let new: Set<Int> = isSameList ? [] : Set(Set(offered).subtracting(present).map(NameCandidates.folded))
    for (child, name) in zip(children, offered)
    where new.isEmpty || !new.contains(NameCandidates.folded(name)) {
      try survey(child, named: name, in: folder, proven: proven)
    }
    if isSameList && children.allSatisfy(isUpToDate) { return true }
    let staying = Set(
      children.filter { isUpToDate($0) || unmoved.contains($0) || manifest[$0].kind == .folder }.map(
        manifest.name))
    let path: [UInt8] = manifest.path(of: index) + "/".utf8
    let spared = Set<[UInt8]>(present).subtracting(offered).filter {
      strays.fate(of: path + $0) == .stays
    }
    leaving.append((index, present.filter { !staying.contains($0) && !spared.contains($0) }))
    return false
  }

  /// Matches the offered files that need staging with the inbox files that the update displaces.
  private func findRenamed(in area: StagingArea) throws -> [Int: RenamedFiles.Old] {
    let files: [Int] = unsettled.filter { manifest[$0].kind == .file }
    guard !files.isEmpty else { return [:] }
    var old = RenamedFiles()
    var cursor = TreeCursor(try ExistingFiles(manifest, at: [], in: area))
    for (index, names) in leaving where !names.isEmpty {
      let folder: Directory = try cursor.folder(at: index)
      let path = LocalPath(bytes: manifest.path(of: index))
      for name in names { try old.add(name, in: folder, at: path.appending(name), on: rule.device) }
    }
    // Files that already seem to be in place are matched too, but last. An interrupted update may have placed
    // such a file and not yet removed it from its old path.
    let ordered: [Int] = files.filter { !unmoved.contains($0) } + files.filter(unmoved.contains)
    return old.match(ordered, of: manifest).filter { $0.value.path != manifest.path(of: $0.key) }
  }
}
