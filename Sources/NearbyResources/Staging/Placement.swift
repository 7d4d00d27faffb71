import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Moves the staged items of one commit into the inbox, and makes the moves durable. An `EntryPlacer`
/// resolves each item's name conflicts.
///
/// `Commit` calls `prepare` for each item, then `flushPreparations`, then `place` for each item, and finally
/// `flush`. Placement works from whatever is still staged, so it can be run again after a crash. An
/// interrupted update is staged again instead.
final class Placement {
  /// The naming decisions that all commits of one transfer share, so that they agree and do not repeat work.
  final class Memory {
    /// The transfer's files grouped by stem, for each offered folder path. The top level has the empty path.
    var stems: [[UInt8]: Stems] = [:]
    /// The inbox's name for each folder that got another name, or that a stranger added, by offered path.
    var folderNames: [[UInt8]: [UInt8]] = [:]
    /// The folders in `Replaced` that the transfer's earlier commits created, by the name of the top-level
    /// inbox folder whose old entries each holds.
    fileprivate var replacedPlaces: [[UInt8]: [UInt8]] = [:]
  }

  /// The reason that the receipt gives for a file that was skipped because its name is taken.
  static let takenReason: String = "the inbox already has another item of that name"

  let inbox: Directory
  /// The inbox's path, from which the paths of each `Arrival` are built.
  private let path: LocalPath
  let options: ReceiveOptions
  let memory: Memory
  let mergeRule: MergeRule
  let replaced: ReplacedFolder
  let numbering: Numbering
  /// The number of folders in the commit's items, which bounds how many merged folders must be flushed.
  private let folderCount: Int
  private var mergedFolders: Flusher?
  /// The names of the top-level folders that this commit added, which `SenderNotes` records as the sender's.
  private var addedFolders: [[UInt8]] = []
  /// The digests that record which inbox entries equal the sender's after an update, and the cache to save
  /// them in. They may be saved only after the flush.
  private var equalEntries: (known: KnownCopies, pairs: [UInt64])?

  init(
    _ candidates: [Commit.Candidate], in area: StagingArea, at path: LocalPath, options: ReceiveOptions,
    memory: Memory
  ) throws {
    inbox = area.inbox
    self.path = path
    self.options = options
    self.memory = memory
    mergeRule = try MergeRule(area)
    replaced = ReplacedFolder(in: inbox, places: memory.replacedPlaces)
    numbering = Numbering(candidates)
    folderCount = candidates.reduce(0) { sum, candidate in
      sum + candidate.tree.indices(of: candidate.item).count { candidate.tree.manifest[$0].kind == .folder }
    }
  }

  /// Makes hard links in `Replaced` to the files that an item will replace, so that each file can then be
  /// replaced atomically. None are made on a network or FUSE file system. For an update, it first records the
  /// sender as the owner of the folders.
  func prepare(_ candidate: Commit.Candidate) throws {
    let tree: StagedTree = candidate.tree
    let roots: [Int] = tree.manifest.roots(in: candidate.item.entries)
    if tree.survey != nil {
      // Ownership is recorded before anything changes, so that the sender may repeat an interrupted update.
      let folders: [Int] = roots.filter { tree.manifest[$0].kind == .folder }
      try options.sender?.claim(folders.map(tree.manifest.name), in: inbox)
    }
    // FUSE and network file systems may give a hard link another inode number, so old files are moved there
    // instead.
    guard tree.survey != nil || options.onConflict == .replace, !inbox.isRemote else { return }
    let apart: Set<[UInt8]> = try pathsToKeepApart(in: candidate)
    var staged = TreeCursor(tree)
    for root in roots { try hardLinkOldFiles(at: root, of: tree, in: inbox, except: apart, staged: &staged) }
  }

  /// Makes the hard links from `prepare` durable. Call it before `place` overwrites the old files.
  func flushPreparations() throws { try replaced.flush() }

  /// Moves one item into the inbox, and returns its arrival and its report. The moves are not durable until
  /// `flush`.
  func place(_ candidate: Commit.Candidate) throws -> Commit.Outcome {
    let tree: StagedTree = candidate.tree
    let placer = EntryPlacer(candidate, keepingApart: try pathsToKeepApart(in: candidate), in: self)
    defer {
      memory.replacedPlaces = replaced.places
      addedFolders += placer.addedFolders
    }
    let names: [[UInt8]] =
      if let survey = tree.survey {
        try placeUpdate(tree, survey, using: placer)
      } else {
        try placeRoots(of: candidate, using: placer)
      }
    var report: DeliveryReport = placer.report
    let roots: [[UInt8]] = tree.manifest.roots(in: candidate.item.entries).map(tree.manifest.name)
    let displaced: [DeliveryReport.Displacement] = roots.compactMap(replaced.takeDisplacement)
    for part in DeliveryReport.Displacement.summary(of: displaced) {
      report.noteDisplaced(part.count, to: part.place)
    }
    var arrival = Arrival(
      paths: names.map { path.appending($0) }, bytes: 0, report: report,
      files: report.files(candidate.item.entries, of: tree.manifest, in: path, placings: placer.placings))
    arrival.replaced = displaced.map { path.appending($0.place) }
    return .delivered(arrival, report)
  }

  /// Makes the moves durable, and then records the added folders and an update's equal entries.
  func flush() throws {
    try flushMoves()
    try options.sender?.claim(addedFolders, in: inbox)
    if let equalEntries { equalEntries.known.save(equalEntries.pairs) }
  }

  private func flushMoves() throws {
    try replaced.flush()
    try mergedFolders?.finish()
    try inbox.flush()
  }

  /// Places the top-level entries of an item that is not an update. Returns the names of the inbox entries
  /// that were added or changed.
  private func placeRoots(of candidate: Commit.Candidate, using placer: EntryPlacer) throws -> [[UInt8]] {
    let tree: StagedTree = candidate.tree
    let manifest: Manifest = tree.manifest
    let stems: Stems = memory.stems[[]] ?? Stems(manifest.roots, of: manifest)
    memory.stems[[]] = stems
    var own = OwnNames()
    var names: [[UInt8]] = []
    for root in manifest.roots(in: candidate.item.entries) {
      guard !tree.findings.withLock({ $0.unstaged.contains(root) }) else { continue }
      if try candidate.recovered == nil || tree.area.folder.status(of: tree.localName(of: root)) != nil {
        if let name = try placer.place(root: root, among: stems, beside: &own) {
          names.append(name)
        }
      } else if let name = inbox.earlierName(of: root, in: manifest) {
        names.append(name)
        placer.placings.names[root] = name
        // A folder with the offered time was added by the interrupted commit. A merge would have changed the
        // time.
        if let status = try inbox.status(of: name), status.kind == .directory,
          manifest[root].modified.isKept(as: status.modified)
        {
          addedFolders.append(name)
        }
      }
    }
    // An uploaded file that moved in with its new folder kept its name, so later files of its stem keep
    // theirs too.
    if tree.isStream, let folder = manifest.parent(of: manifest.count - 1),
      let family = memory.stems[manifest.path(of: folder)]?.family(of: manifest.name(of: manifest.count - 1))
    {
      family.number = family.number ?? 0
    }
    return names
  }

  /// Places the staged entries of an update, and then completes it with a `FolderUpdate`. Returns the names
  /// of the top-level inbox entries that changed.
  private func placeUpdate(_ tree: StagedTree, _ survey: UpdateSurvey, using placer: EntryPlacer) throws
    -> [[UInt8]]
  {
    let manifest: Manifest = tree.manifest
    let update = FolderUpdate(tree, survey: survey, replaced: replaced)
    var names: [[UInt8]] = []
    var own = OwnNames()
    placer.report.identicalCount += manifest.indices.count {
      survey.isUpToDate($0) && manifest[$0].kind != .folder
    }
    for root in manifest.roots {
      let name: [UInt8] = manifest.name(of: root)
      var given: [UInt8]?
      if !survey.isUpToDate(root), !tree.findings.withLock({ $0.unstaged.contains(root) }) {
        given = try placer.place(root: root, among: nil, beside: &own)
      }
      let local: [UInt8] = given ?? placer.report.renamed.last { $0.path == name }?.detail ?? name
      try update.finish(root, named: local, flushing: folderFlusher())
      if given != nil || replaced.places[name] != nil || survey.followsCommit { names.append(local) }
    }
    if !survey.renamed.isEmpty {
      try flushMoves()
      try update.removeRenamedFiles()
    }
    equalEntries = (survey.known, update.pairs)
    return names
  }

  /// Makes a hard link in `Replaced` to each inbox file that differs from the staged file at or beneath
  /// `index`. The paths in `apart` are skipped.
  private func hardLinkOldFiles(
    at index: Int, of tree: StagedTree, in parent: Directory, except apart: Set<[UInt8]>,
    staged: inout TreeCursor
  ) throws {
    guard tree.survey?.isUpToDate(index) != true,
      tree.findings.withLock({ !$0.unstaged.contains(index) && $0.altered[index] == nil })
    else { return }
    let name: [UInt8] = tree.manifest.name(of: index)
    let path: [UInt8] = tree.manifest.path(of: index)
    guard !apart.contains(path), let old = try parent.statusUnlessForbidden(of: name),
      let new = try unlessMissing({ try staged.status(of: index) })
    else { return }
    if new.kind == .directory, mergeRule.allowsMerging(into: old, at: path) {
      let folder: Directory = try parent.openDirectory(name)
      for child in tree.manifest.children(of: index) {
        try hardLinkOldFiles(at: child, of: tree, in: folder, except: apart, staged: &staged)
      }
    }
    guard new.kind == .file, old.kind == .file, max(new.size, old.size) > 0 else { return }
    let moving = Move(
      item: new, name: tree.localName(of: index), source: try staged.folder(holding: index),
      destination: parent)
    if try !moving.isIdentical(to: name, old) { try replaced.link(name, old, from: parent, at: path) }
  }

  /// Returns the item's offered paths that must not be merged with existing entries: all of a separate copy,
  /// a stranger's new folders, and repositories that a merge would corrupt.
  private func pathsToKeepApart(in candidate: Commit.Candidate) throws -> Set<[UInt8]> {
    let manifest: Manifest = candidate.tree.manifest
    let roots: [Int] = manifest.roots(in: candidate.item.entries)
    let folders: [[UInt8]] = roots.filter { manifest[$0].kind == .folder }.map(manifest.name)
    return switch candidate.tree.arrangement {
    case .update: []
    case .separate: Set(roots.map(manifest.name))
    case .merge where options.isStranger:
      Set(folders.filter { memory.folderNames[$0] == nil })
    case .merge: Set(try repositoriesToKeepApart(in: candidate).map(manifest.path))
    }
  }

  /// Returns the manifest index of each repository in the item that a merge would corrupt. Throws if such a
  /// repository is not completely staged.
  private func repositoriesToKeepApart(in candidate: Commit.Candidate) throws -> [Int] {
    let tree: StagedTree = candidate.tree
    var staged = TreeCursor(tree)
    let repositories: [Range<Int>] = try Repositories(in: tree, onConflict: options.onConflict).clashing(
      in: candidate.item
    ) { index, existing, folder in
      // A file that is not staged was found identical, or an interrupted commit has already moved it.
      guard let file = try unlessMissing({ try staged.file(at: index) }) else { return true }
      let name: [UInt8] = tree.manifest.name(of: index)
      return try folder.isReadable(name)
        && file.hasSameBytes(as: try folder.openFile(name), size: existing.size)
    }
    func isStaged(_ index: Int) throws -> Bool { try unlessMissing { try staged.status(of: index) } != nil }
    return try repositories.compactMap { entries in
      if candidate.recovered != nil, try !isStaged(entries.lowerBound) { return nil }
      // A missing file means that the inbox changed after staging had decided to reuse the inbox's copy.
      guard try entries.allSatisfy({ try tree.manifest[$0].kind != .file || isStaged($0) }) else {
        throw NearbyError.stagingDisturbed
      }
      return entries.lowerBound
    }
  }

  /// Returns the flusher for the inbox folders that were merged into. The first call creates it.
  func folderFlusher() -> Flusher {
    let flusher: Flusher = mergedFolders ?? Flusher(near: inbox, count: folderCount)
    mergedFolders = flusher
    return flusher
  }
}
