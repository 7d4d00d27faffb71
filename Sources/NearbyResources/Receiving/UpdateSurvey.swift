import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Finds, without reading a file, which entries of an update the inbox has exactly as they are offered.
///
/// Those are *settled*: nothing is fetched, staged or flushed for them. A folder is settled if all in it is.
struct UpdateSurvey: Sendable {
  let known: KnownCopies
  let strays: Strays
  /// Whether an earlier attempt may have changed the inbox and not lived to tell.
  let followsCommit: Bool
  /// For each entry that is settled, what `known` has for it.
  private(set) var pairs: [UInt64?]
  private(set) var unsettled: [Int] = []
  /// For the files that seem to have been renamed or moved, the inbox's file that each was.
  private(set) var renamed: [Int: RenamedFiles.Old] = [:]
  /// The entries that are not settled, but that the inbox has with their offered size and time.
  private(set) var unmoved: Set<Int> = []
  /// The folders that the inbox has, each with the names in it that will be displaced.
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
    for root in manifest.roots {
      let name: [UInt8] = manifest.name(of: root)
      guard
        ![ReplacedFolder.name, StagingArea.parentName].map(NameCandidates.folded).contains(
          NameCandidates.folded(name))
      else {
        throw NearbyError(
          .declined,
          "an update cannot replace the inbox's own \"\(printable(name))\". Send it under another name")
      }
      try survey(root, named: name, in: area.inbox, proven: proven)
    }
    unsettled = manifest.indices.filter { !isSettled($0) }
    renamed = try findRenamed(in: area)
  }

  func isSettled(_ index: Int) -> Bool { pairs[index] != nil }

  var settledBytes: Int64 { unsettled.reduce(manifest.totalBytes) { $0 - manifest[$1].size } }

  /// Whether the settled entries are still as they were found.
  func stillHolds(in inbox: ExistingFiles) -> Bool {
    var cursor = TreeCursor(inbox)
    return manifest.indices.allSatisfy { index in
      !isSettled(index)
        || pairs[index]
          == (try? cursor.status(of: index)).flatMap {
            KnownCopies.pair(theirs: manifest.mark(of: index), ours: $0)
          }
    }
  }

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
    pairs[index] = KnownCopies.pair(theirs: manifest.mark(of: index), ours: status).flatMap {
      proven.contains($0) ? $0 : nil
    }
    if !isSettled(index), Stems.Member(index, of: manifest).resembles(status) { unmoved.insert(index) }
  }

  /// Returns whether the folder holds just the offered entries, all settled.
  private mutating func surveyChildren(of index: Int, in folder: Directory, proven: Set<UInt64>) throws
    -> Bool
  {
    try Task.checkCancellation()
    let children: [Int] = manifest.children(of: index)
    let offered: [[UInt8]] = children.map(manifest.name)
    let present: [[UInt8]] = try folder.names()
    let isSameList: Bool = offered == present
    // A new name may be taken for an old one that differs only in case. Staging both tells them apart.
    let new: Set<Int> = isSameList ? [] : Set(Set(offered).subtracting(present).map(NameCandidates.folded))
    for (child, name) in zip(children, offered)
    where new.isEmpty || !new.contains(NameCandidates.folded(name)) {
      try survey(child, named: name, in: folder, proven: proven)
    }
    if isSameList && children.allSatisfy(isSettled) { return true }
    let staying = Set(
      children.filter { isSettled($0) || unmoved.contains($0) || manifest[$0].kind == .folder }.map(
        manifest.name))
    let path: [UInt8] = manifest.path(of: index) + "/".utf8
    let spared = Set<[UInt8]>(present).subtracting(offered).filter {
      strays.fate(of: path + $0) == .stays
    }
    leaving.append((index, present.filter { !staying.contains($0) && !spared.contains($0) }))
    return false
  }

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
    // An update that was cut short may have placed a file and not yet removed it from its old place.
    let ordered: [Int] = files.filter { !unmoved.contains($0) } + files.filter(unmoved.contains)
    return old.match(ordered, of: manifest).filter { $0.value.path != manifest.path(of: $0.key) }
  }
}
