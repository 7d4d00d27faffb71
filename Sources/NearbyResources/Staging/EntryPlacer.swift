import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Moves the staged entries of one item to their names in the inbox, and resolves each conflict with an
/// existing entry.
///
/// `Placement` creates a placer for each item, and flushes the moves afterwards. An existing entry is never
/// lost: it is merged into, left alone, or kept in `Replaced`.
final class EntryPlacer {
  /// What to do with a staged entry whose name is taken in the inbox.
  private enum Resolution {
    /// The staged folder's contents are placed, one by one, into the inbox's folder of the same name.
    case merge
    /// The existing entry has the same contents, and counts as the delivered copy.
    case identical
    /// The existing entry stays, and the staged entry is reported as skipped.
    case skip
    /// The staged file overwrites the existing file, which already has a hard link in `Replaced`.
    case replace
    /// The existing entry moves to `Replaced`, and the staged entry then takes its name.
    case displace
    case tryAnotherName
  }

  /// A staged entry, with the name and the path under which it was offered.
  private struct Entry {
    let moving: Move
    let name: [UInt8]
    let path: [UInt8]
    /// The entry's manifest index, or nil if an interrupted attempt staged it under a substitute name.
    let index: Int?

    var isFolder: Bool { moving.item.kind == .directory }
    var isTopLevel: Bool { path == name }
  }

  /// The item's delivery report, which grows as entries are renamed, skipped or found identical.
  var report: DeliveryReport
  /// The final name or fate of each entry that did not simply arrive under its offered name.
  var placings: FileList.Placings
  /// The names of the top-level folders that were added to the inbox, as opposed to merged.
  private(set) var addedFolders: [[UInt8]] = []
  private let tree: StagedTree
  /// The item's offered paths that must not be merged with existing entries.
  private let apart: Set<[UInt8]>
  private let placement: Placement

  init(_ candidate: Commit.Candidate, keepingApart apart: Set<[UInt8]>, in placement: Placement) {
    tree = candidate.tree
    report = candidate.report
    placings = candidate.tree.placings(of: candidate.item)
    self.apart = apart
    self.placement = placement
  }

  private var inbox: Directory { placement.inbox }
  private var options: ReceiveOptions { placement.options }
  private var memory: Placement.Memory { placement.memory }
  private var replaced: ReplacedFolder { placement.replaced }

  /// Places the staged top-level entry at manifest index `root`. Returns its name in the inbox, or nil if the
  /// inbox was not changed. Pass nil for `stems` if files are never numbered, as in an update.
  func place(root: Int, among stems: Stems?, beside own: inout OwnNames) throws -> [UInt8]? {
    let name: [UInt8] = tree.manifest.name(of: root)
    let moving: Move = try move(tree.localName(of: root), from: tree.area.folder, to: inbox)
    let entry = Entry(moving: moving, name: name, path: name, index: root)
    return try place(entry, among: stems, beside: &own)
  }

  private func move(_ staged: [UInt8], from source: Directory, to destination: Directory) throws -> Move {
    guard let item = try source.status(of: staged) else { throw NearbyError.stagingDisturbed }
    return Move(item: item, name: staged, source: source, destination: destination)
  }

  /// Moves `entry` into its destination folder, and resolves any name conflict. Returns the entry's name
  /// there, or nil if the destination was not changed.
  private func place(_ entry: Entry, among stems: Stems?, beside own: inout OwnNames) throws -> [UInt8]? {
    let moving: Move = entry.moving
    let destination: Directory = moving.destination
    let first: [UInt8] = (entry.isFolder ? memory.folderNames[entry.path] : nil) ?? entry.name
    var names = NameCandidates(first, isFolder: entry.isFolder)
    if !entry.isFolder, let stems, options.onConflict == .rename || tree.arrangement == .separate {
      names = try placement.numbering.names(
        for: moving, offeredAs: entry.name, at: entry.index, of: tree, among: stems)
    }
    // Before the first numbered name is tried, the existing numbered versions are searched once for a copy.
    var shouldSearchVersions: Bool = mayCompare(entry)
    attempts: while true {
      if names.isNumbered, exchange(&shouldSearchVersions, with: false),
        let version = try identicalVersion(of: entry, among: names, beside: &own)
      {
        noteIdentical(entry, as: version)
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
          switch try resolve(entry, against: existing, named: names) {
          case .merge:
            if names.current != first { report.noteRenamed(entry.path, to: names.current) }
            if let index = entry.index, names.current != entry.name { placings.names[index] = names.current }
            return try merge(entry, into: names.current, existing)
          case .identical:
            noteIdentical(entry, as: names.current)
            own.insert(names.current)
            return nil
          case .skip:
            report.noteSkipped(entry.path, reason: Placement.takenReason)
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
    if entry.isTopLevel, entry.isFolder { addedFolders.append(names.current) }
    return names.current
  }

  private func noteRenamed(_ entry: Entry, to name: [UInt8]) {
    report.noteRenamed(entry.path, to: name)
    if let index = entry.index { placings.names[index] = name }
  }

  private func noteIdentical(_ entry: Entry, as name: [UInt8]) {
    report.identicalCount +=
      entry.index.map { tree.manifest.fileCount(in: tree.manifest.subtree(at: $0)) } ?? 1
    guard let index = entry.index else { return }
    placings.names[index] = name
    placings.fates[index] = .alreadyThere
  }

  /// Returns whether an identical inbox entry, under the entry's name or a numbered name, may count as its
  /// delivered copy. It is always false for an update or a separate copy.
  private func mayCompare(_ entry: Entry) -> Bool {
    guard tree.arrangement == .merge else { return false }
    // The only folders that are compared are repositories that cannot be merged.
    if entry.isFolder { return apart.contains(entry.path) && !options.isStranger }
    // If "skipped" were reported only for different contents, an untrusted sender could test guesses at the
    // contents.
    return options.trustsSender || options.onConflict != .skip
  }

  /// Returns the name of an existing plain or numbered version that is identical to `entry`, or nil if there
  /// is none. The item's own entries do not count.
  private func identicalVersion(of entry: Entry, among names: NameCandidates, beside own: inout OwnNames)
    throws -> [UInt8]?
  {
    let folder: Directory = entry.moving.destination
    return try names.versions(in: folder).first { name, status in
      try !own.contains(status, named: name, in: folder) && entry.moving.isIdentical(to: name, status)
    }?.name
  }

  /// Decides what to do with `entry` when the inbox entry `existing` has the name `names.current`.
  private func resolve(_ entry: Entry, against existing: FileStatus, named names: NameCandidates) throws
    -> Resolution
  {
    if tree.survey != nil, entry.isTopLevel, names.current != entry.name {
      // The file system refused the offered name, and the ownership of the substitute name has not been
      // checked.
      try options.sender?.checkMayUpdate([names.current], in: inbox)
    }
    guard !apart.contains(entry.path), !names.isNumbered || tree.survey != nil else { return .tryAnotherName }
    if entry.isFolder, !names.isNumbered,
      placement.mergeRule.allowsMerging(into: existing, at: memory.folderNames[entry.path] ?? entry.path)
    {
      return .merge
    }
    if replaced.useLink(to: existing, at: entry.path) { return .replace }
    if !entry.isFolder, tree.survey != nil || mayCompare(entry),
      try entry.moving.isIdentical(to: names.current, existing)
    {
      return .identical
    }
    if tree.survey != nil { return .displace }
    if options.onConflict == .skip { return .skip }
    let replaces: Bool = options.onConflict == .replace && !entry.isFolder && existing.kind != .directory
    return replaces ? .displace : .tryAnotherName
  }

  /// Places the children of the staged folder `entry` into the existing folder `name`. Returns `name`, or nil
  /// if that folder was not changed.
  private func merge(_ entry: Entry, into name: [UInt8], _ existing: FileStatus) throws -> [UInt8]? {
    let source: Directory = try entry.moving.source.openDirectory(entry.moving.name)
    let destination: Directory = try entry.moving.destination.openDirectory(name)
    let children: [Int] = entry.index.map(tree.manifest.children) ?? []
    let indices = Dictionary(children.map { (tree.localName(of: $0), $0) }) { first, _ in first }
    // An update never numbers files, so it needs no stems.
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
          if try place(child, among: stems, beside: &own) != nil { hasChanged = true }
        }
      }
    }
    try placement.folderFlusher().add(destination)
    return hasChanged ? name : nil
  }
}
