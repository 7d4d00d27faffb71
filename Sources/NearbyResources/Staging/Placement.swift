import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Gives staged items their names in the inbox, and settles each clash with what is there.
///
/// It works from what is still staged, so after a crash it can simply be run again. An update starts anew instead.
final class Placement {
  /// What the commits of one transfer must agree on, or should not work out twice.
  final class Memory {
    /// The files that the transfer brings, by the offered path of their folder.
    var stems: [[UInt8]: Stems] = [:]
    /// By offered path, the names of the folders that were given another, and of all that a stranger has added.
    fileprivate var folderNames: [[UInt8]: [UInt8]] = [:]
    fileprivate var replacedPlaces: [[UInt8]: [UInt8]] = [:]
  }

  static let takenReason: String = "the inbox already has another item of that name"

  private enum Resolution { case merge, identical, skip, replace, displace, tryAnotherName }

  /// A staged entry, and what it was offered as.
  private struct Entry {
    let moving: Move
    let name: [UInt8]
    let path: [UInt8]
    /// Nil if an interrupted attempt staged it under another name.
    let index: Int?

    var isFolder: Bool { moving.item.kind == .directory }
    var isTopLevel: Bool { path == name }
  }

  private let inbox: Directory
  /// The inbox, as its user names it.
  private let path: LocalPath
  private let options: ReceiveOptions
  private let memory: Memory
  private let mergeRule: MergeRule
  private let replaced: ReplacedFolder
  private let numbering: Numbering
  private let folderCount: Int
  private var mergedFolders: Flusher?
  /// The top-level folders that are now this sender's.
  private var added: [[UInt8]] = []
  /// What an update has learnt, which is true only after the flush.
  private var learnt: (known: KnownCopies, pairs: [UInt64])?
  /// The report of the item being placed.
  private var report = DeliveryReport()
  /// What became of that item's entries, where they did not simply arrive.
  private var placings = FileList.Placings()
  /// That item's offered paths that are merged with nothing.
  private var apart: Set<[UInt8]> = []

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

  /// Links into `Replaced` the files that an item will replace, so that each is replaced in one step.
  func prepare(_ candidate: Commit.Candidate) throws {
    let tree: StagedTree = candidate.tree
    let roots: [Int] = tree.manifest.roots(in: candidate.item.entries)
    if tree.survey != nil {
      // The claim comes first, so that an update which is cut short can run again.
      let folders: [Int] = roots.filter { tree.manifest[$0].kind == .folder }
      try options.sender?.claim(folders.map(tree.manifest.name), in: inbox)
    }
    // FUSE and network file systems may give a second name another inode, so there old files are moved instead.
    guard tree.survey != nil || options.onConflict == .replace, !inbox.isRemote else { return }
    apart = try pathsToKeepApart(in: candidate)
    var staged = TreeCursor(tree)
    for root in roots { try linkOldFiles(at: root, of: tree, in: inbox, staged: &staged) }
  }

  func flushPreparations() throws { try replaced.flush() }

  func place(_ candidate: Commit.Candidate) throws -> Commit.Outcome {
    let tree: StagedTree = candidate.tree
    report = candidate.report
    placings = tree.placings(of: candidate.item)
    apart = try pathsToKeepApart(in: candidate)
    defer { memory.replacedPlaces = replaced.places }
    let names: [[UInt8]] = try tree.survey.map { try placeUpdate(tree, $0) } ?? placeRoots(of: candidate)
    let roots: [[UInt8]] = tree.manifest.roots(in: candidate.item.entries).map(tree.manifest.name)
    let displaced: [DeliveryReport.Displacement] = roots.compactMap(replaced.takeDisplacement)
    for part in DeliveryReport.Displacement.summary(of: displaced) {
      report.noteDisplaced(part.count, to: part.place)
    }
    var arrival = Arrival(
      paths: names.map { path.appending($0) }, bytes: 0, report: report,
      files: report.files(candidate.item.entries, of: tree.manifest, in: path, placings: placings))
    arrival.replaced = displaced.map { path.appending($0.place) }
    return .delivered(arrival, report)
  }

  /// Makes the moves durable.
  func flush() throws {
    try flushMoves()
    try options.sender?.claim(added, in: inbox)
    if let learnt { learnt.known.save(learnt.pairs) }
  }

  private func flushMoves() throws {
    try replaced.flush()
    try mergedFolders?.finish()
    try inbox.flush()
  }

  private func placeRoots(of candidate: Commit.Candidate) throws -> [[UInt8]] {
    let tree: StagedTree = candidate.tree
    let manifest: Manifest = tree.manifest
    let stems: Stems = memory.stems[[]] ?? Stems(manifest.roots, of: manifest)
    memory.stems[[]] = stems
    var own = OwnNames()
    var names: [[UInt8]] = []
    for root in manifest.roots(in: candidate.item.entries) {
      guard !tree.findings.withLock({ $0.unstaged.contains(root) }) else { continue }
      if try candidate.recovered == nil || tree.area.folder.status(of: tree.localName(of: root)) != nil {
        if let name = try place(entry(root, of: tree), of: tree, among: stems, beside: &own) {
          names.append(name)
        }
      } else if let name = inbox.earlierName(of: root, in: manifest) {
        names.append(name)
        placings.names[root] = name
        // A folder that was only merged into has the time of the merge.
        if let status = try inbox.status(of: name), status.kind == .directory,
          manifest[root].modified.isKept(as: status.modified)
        {
          added.append(name)
        }
      }
    }
    // An upload that came with its new folder has kept its name, so the others of its stem keep theirs.
    if tree.isStream, let folder = manifest.parent(of: manifest.count - 1),
      let family = memory.stems[manifest.path(of: folder)]?.family(of: manifest.name(of: manifest.count - 1))
    {
      family.number = family.number ?? 0
    }
    return names
  }

  private func placeUpdate(_ tree: StagedTree, _ survey: UpdateSurvey) throws -> [[UInt8]] {
    let manifest: Manifest = tree.manifest
    let update = FolderUpdate(tree, survey: survey, replaced: replaced)
    var names: [[UInt8]] = []
    var own = OwnNames()
    report.identicalCount += manifest.indices.count { survey.isSettled($0) && manifest[$0].kind != .folder }
    for root in manifest.roots {
      let name: [UInt8] = manifest.name(of: root)
      var given: [UInt8]?
      if !survey.isSettled(root), !tree.findings.withLock({ $0.unstaged.contains(root) }) {
        given = try place(entry(root, of: tree), of: tree, among: nil, beside: &own)
      }
      let local: [UInt8] = given ?? report.renamed.last { $0.path == name }?.detail ?? name
      try update.finish(root, named: local, flushing: folderFlusher())
      if given != nil || replaced.places[name] != nil || survey.followsCommit { names.append(local) }
    }
    if !survey.renamed.isEmpty {
      try flushMoves()
      try update.removeRenamedFiles()
    }
    learnt = (survey.known, update.pairs)
    return names
  }

  private func linkOldFiles(
    at index: Int, of tree: StagedTree, in parent: Directory, staged: inout TreeCursor
  )
    throws
  {
    guard tree.survey?.isSettled(index) != true,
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
        try linkOldFiles(at: child, of: tree, in: folder, staged: &staged)
      }
    }
    guard new.kind == .file, old.kind == .file, max(new.size, old.size) > 0 else { return }
    let moving = Move(
      item: new, name: tree.localName(of: index), source: try staged.folder(holding: index),
      destination: parent)
    if try !moving.isIdentical(to: name, old) { try replaced.link(name, old, from: parent, at: path) }
  }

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

  private func repositoriesToKeepApart(in candidate: Commit.Candidate) throws -> [Int] {
    let tree: StagedTree = candidate.tree
    var staged = TreeCursor(tree)
    let repositories: [Range<Int>] = try Repositories(in: tree, onConflict: options.onConflict).clashing(
      in: candidate.item
    ) { index, existing, folder in
      // What is not staged was found identical, or has been moved in by a commit that was interrupted.
      guard let file = try unlessMissing({ try staged.file(at: index) }) else { return true }
      let name: [UInt8] = tree.manifest.name(of: index)
      return try folder.isReadable(name)
        && file.hasSameBytes(as: try folder.openFile(name), size: existing.size)
    }
    func isStaged(_ index: Int) throws -> Bool { try unlessMissing { try staged.status(of: index) } != nil }
    return try repositories.compactMap { entries in
      if candidate.recovered != nil, try !isStaged(entries.lowerBound) { return nil }
      // The inbox has changed since it was decided which files need no copy.
      guard try entries.allSatisfy({ try tree.manifest[$0].kind != .file || isStaged($0) }) else {
        throw NearbyError.stagingDisturbed
      }
      return entries.lowerBound
    }
  }

  private func folderFlusher() -> Flusher {
    let flusher: Flusher = mergedFolders ?? Flusher(near: inbox, count: folderCount)
    mergedFolders = flusher
    return flusher
  }

  private func entry(_ root: Int, of tree: StagedTree) throws -> Entry {
    let name: [UInt8] = tree.manifest.name(of: root)
    let moving: Move = try move(tree.localName(of: root), from: tree.area.folder, to: inbox)
    return Entry(moving: moving, name: name, path: name, index: root)
  }

  private func move(_ staged: [UInt8], from source: Directory, to destination: Directory) throws -> Move {
    guard let item = try source.status(of: staged) else { throw NearbyError.stagingDisturbed }
    return Move(item: item, name: staged, source: source, destination: destination)
  }

  /// Returns the entry's name in its destination, or nil if that folder was left as it was.
  private func place(_ entry: Entry, of tree: StagedTree, among stems: Stems?, beside own: inout OwnNames)
    throws
    -> [UInt8]?
  {
    let moving: Move = entry.moving
    let destination: Directory = moving.destination
    let first: [UInt8] = (entry.isFolder ? memory.folderNames[entry.path] : nil) ?? entry.name
    var names = NameCandidates(first, isFolder: entry.isFolder)
    if !entry.isFolder, let stems, options.onConflict == .rename || tree.arrangement == .separate {
      names = try numbering.names(for: moving, offeredAs: entry.name, at: entry.index, of: tree, among: stems)
    }
    var mayBeAVersion: Bool = mayCompare(entry, of: tree)
    attempts: while true {
      if names.isNumbered, exchange(&mayBeAVersion, with: false),
        let version = try identicalVersion(of: entry, among: names, beside: &own)
      {
        noteIdentical(entry, of: tree, as: version)
        own.insert(version)
        return nil
      }
      do {
        try moving.perform(as: names.current, replacing: false)
        break
      } catch {
        if error.isAbsent, try moving.source.status(of: moving.name) == nil {
          throw NearbyError.stagingDisturbed
        }
        if error.isAlreadyThere, let existing = try destination.status(of: names.current),
          try !own.contains(existing, named: names.current, in: destination)
        {
          switch try resolve(entry, of: tree, against: existing, named: names) {
          case .merge:
            if names.current != first { report.noteRenamed(entry.path, to: names.current) }
            if let index = entry.index, names.current != entry.name { placings.names[index] = names.current }
            return try merge(entry, of: tree, into: names.current, existing)
          case .identical:
            noteIdentical(entry, of: tree, as: names.current)
            own.insert(names.current)
            return nil
          case .skip:
            report.noteSkipped(entry.path, reason: Self.takenReason)
            if let index = entry.index { placings.fates[index] = .leftOut }
            return nil
          case .replace:
            try moving.perform(as: names.current, replacing: true)
            break attempts
          case .displace:
            try replaced.take(names.current, existing, from: destination, at: entry.path)
            continue attempts
          case .tryAnotherName:
            break
          }
        }
        try names.advance(after: error, in: destination)
      }
    }
    own.insert(names.current)
    if names.current != entry.name { noteRenamed(entry, to: names.current) }
    if entry.isFolder, names.current != entry.name || options.isStranger {
      memory.folderNames[entry.path] = names.current
    }
    if entry.isTopLevel, entry.isFolder { added.append(names.current) }
    return names.current
  }

  private func noteRenamed(_ entry: Entry, to name: [UInt8]) {
    report.noteRenamed(entry.path, to: name)
    if let index = entry.index { placings.names[index] = name }
  }

  private func noteIdentical(_ entry: Entry, of tree: StagedTree, as name: [UInt8]) {
    report.identicalCount +=
      entry.index.map { tree.manifest.fileCount(in: tree.manifest.subtree(at: $0)) } ?? 1
    guard let index = entry.index else { return }
    placings.names[index] = name
    placings.fates[index] = .alreadyThere
  }

  /// Whether an identical item of the inbox, under the entry's name or a numbered one, may stand for it.
  private func mayCompare(_ entry: Entry, of tree: StagedTree) -> Bool {
    guard tree.arrangement == .merge else { return false }
    // The only folder that is compared is a repository.
    if entry.isFolder { return apart.contains(entry.path) && !options.isStranger }
    // Being told "skipped" only when the contents differ would let a stranger test guesses at them.
    return options.trustsSender || options.onConflict != .skip
  }

  private func identicalVersion(of entry: Entry, among names: NameCandidates, beside own: inout OwnNames)
    throws
    -> [UInt8]?
  {
    let folder: Directory = entry.moving.destination
    return try names.versions(in: folder).first { name, status in
      try !own.contains(status, named: name, in: folder) && entry.moving.isIdentical(to: name, status)
    }?.name
  }

  private func resolve(
    _ entry: Entry, of tree: StagedTree, against existing: FileStatus, named names: NameCandidates
  )
    throws -> Resolution
  {
    if tree.survey != nil, entry.isTopLevel, names.current != entry.name {
      // The file system refused the name that was checked.
      try options.sender?.checkMayUpdate([names.current], in: inbox)
    }
    guard !apart.contains(entry.path), !names.isNumbered || tree.survey != nil else { return .tryAnotherName }
    if entry.isFolder, !names.isNumbered,
      mergeRule.allowsMerging(into: existing, at: memory.folderNames[entry.path] ?? entry.path)
    {
      return .merge
    }
    if replaced.useLink(to: existing, at: entry.path) { return .replace }
    if !entry.isFolder, tree.survey != nil || mayCompare(entry, of: tree),
      try entry.moving.isIdentical(to: names.current, existing)
    {
      return .identical
    }
    if tree.survey != nil { return .displace }
    if options.onConflict == .skip { return .skip }
    let replaces: Bool = options.onConflict == .replace && !entry.isFolder && existing.kind != .directory
    return replaces ? .displace : .tryAnotherName
  }

  private func merge(_ entry: Entry, of tree: StagedTree, into name: [UInt8], _ existing: FileStatus) throws
    -> [UInt8]?
  {
    let source: Directory = try entry.moving.source.openDirectory(entry.moving.name)
    let destination: Directory = try entry.moving.destination.openDirectory(name)
    let children: [Int] = entry.index.map(tree.manifest.children) ?? []
    let indices = Dictionary(children.map { (tree.localName(of: $0), $0) }) { first, _ in first }
    // An update numbers nothing, so it needs no stems.
    let stems: Stems? =
      tree.survey == nil ? memory.stems[entry.path] ?? Stems(children, of: tree.manifest) : nil
    var hasChanged: Bool = false
    var own = OwnNames()
    try source.whileWritable(entry.moving.item) {
      try destination.whileWritable(existing) {
        for name in try source.names() {
          let child = Entry(
            moving: try move(name, from: source, to: destination), name: name,
            path: entry.path + [UInt8(ascii: "/")] + name, index: indices[name])
          if try place(child, of: tree, among: stems, beside: &own) != nil { hasChanged = true }
        }
      }
    }
    try folderFlusher().add(destination)
    return hasChanged ? name : nil
  }
}
