import Nearby
import NearbyPlatform
import NearbyWire

/// Which of the inbox's folders an arriving folder may be merged into.
struct MergeRule {
  private let staging: FileStatus

  init(_ area: StagingArea) throws { staging = try area.parent.status() }

  /// Never `.ferry` under any spelling, and never a mounted file system, which no rename can reach.
  func allowsMerging(into existing: FileStatus) -> Bool {
    existing.kind == .directory && existing.device == staging.device && !existing.isSameFile(as: staging)
  }
}

/// Moves verified, flushed items from a staging area into the inbox and flushes the moves.
///
/// It works from what is still staged, so after a crash it can simply be run again.
struct Commit {
  static let takenReason: String = "the inbox already has another item of that name"

  private(set) var report: DeliveryReport
  private let area: StagingArea
  private let options: ReceiveOptions
  private let mergeRule: MergeRule
  /// What this delivery has put in the inbox, which it must not then replace.
  private var placed: Set<UInt64> = []
  private var flushesAtOnce: Bool = false
  private var hasMerged: Bool = false

  init(from area: StagingArea, options: ReceiveOptions, report: DeliveryReport = DeliveryReport()) throws {
    self.area = area
    self.options = options
    self.report = report
    mergeRule = try MergeRule(area)
  }

  /// Returns the top-level items that were added or changed.
  mutating func deliver(_ manifest: Manifest, isRecovering: Bool) throws -> [LocalPath] {
    flushesAtOnce = area.flushesAtOnce(entryCount: manifest.count)
    var names: [[UInt8]] = []
    for root in manifest.roots {
      let staged: [UInt8] = StagingArea.name(ofRoot: root)
      let name: [UInt8] = manifest.name(of: root)
      if isRecovering, try area.folder.status(of: staged) == nil {
        names += area.inbox.earlierName(of: root, in: manifest).map { [$0] } ?? []
      } else if let given = try place(staged, from: area.folder, as: name, in: area.inbox, path: name) {
        names.append(given)
      }
    }
    if flushesAtOnce && (hasMerged || isRecovering) {
      try area.inbox.flushFileSystem()
    } else {
      try area.inbox.flush()
    }
    return names.map { area.inbox.path.appending($0) }
  }

  /// Returns the item's name in `destination`, or nil if that folder was left as it was.
  private mutating func place(
    _ staged: [UInt8], from source: Directory, as name: [UInt8], in destination: Directory, path: [UInt8]
  ) throws -> [UInt8]? {
    guard let item = try source.status(of: staged) else { return nil }
    let moving: Move = Move(item: item, name: staged, source: source, destination: destination)
    var names: NameCandidates = NameCandidates(name, isFolder: item.kind == .directory)
    while true {
      do {
        try moving.perform(as: names.current, replacing: false)
        break
      } catch {
        if error.isAlreadyThere, let existing = try destination.status(of: names.current) {
          let resolution: Resolution = try resolve(moving, against: existing, named: names)
          if resolution == .merge { return try merge(moving, into: names.current, existing, path: path) }
          if resolution == .identical { report.identicalCount += 1 }
          if resolution == .skip { report.noteSkipped(path, reason: Self.takenReason) }
          if resolution == .identical || resolution == .skip { return nil }
          if resolution == .replace {
            try moving.perform(as: names.current, replacing: true)
            break
          }
        }
        try names.advance(after: error)
      }
    }
    placed.insert(item.inode)
    if names.current != name { report.noteRenamed(path, to: names.current) }
    return names.current
  }

  private enum Resolution { case merge, identical, skip, replace, tryAnotherName }

  private func resolve(_ moving: Move, against existing: FileStatus, named names: NameCandidates) throws
    -> Resolution
  {
    let isOwnName: Bool = !names.isNumbered && !placed.contains(existing.inode)
    let isFolder: Bool = moving.item.kind == .directory
    if isFolder, isOwnName, mergeRule.allowsMerging(into: existing) { return .merge }
    // Being told "skipped" only when the contents differ would let a stranger test guesses at them.
    let mayCompare: Bool = options.trustsSender || options.onConflict != .skip
    if !isFolder, mayCompare, !placed.contains(existing.inode),
      try moving.isIdentical(to: names.current, existing)
    {
      return .identical
    }
    if isOwnName, options.onConflict == .skip { return .skip }
    if isOwnName, options.onConflict == .replace, !isFolder, existing.kind != .directory { return .replace }
    return .tryAnotherName
  }

  private mutating func merge(_ moving: Move, into name: [UInt8], _ existing: FileStatus, path: [UInt8])
    throws -> [UInt8]?
  {
    hasMerged = true
    let source: Directory = try moving.source.openDirectory(moving.name)
    let destination: Directory = try moving.destination.openDirectory(name)
    var hasChanged: Bool = false
    try source.whileWritable(moving.item) {
      try destination.whileWritable(existing) {
        for child in try source.names() {
          let childPath: [UInt8] = path + [UInt8(ascii: "/")] + child
          if try place(child, from: source, as: child, in: destination, path: childPath) != nil {
            hasChanged = true
          }
        }
      }
    }
    if !flushesAtOnce { try destination.flush() }
    return hasChanged ? name : nil
  }
}

extension Directory {
  /// Finds a top-level item that was moved here just before a crash, by its size and time.
  func earlierName(of root: Int, in manifest: Manifest) -> [UInt8]? {
    let attributes: Manifest.Attributes = manifest[root]
    var names: NameCandidates = NameCandidates(manifest.name(of: root), isFolder: attributes.kind == .folder)
    var found: [UInt8]?
    while let status = try? status(of: names.current) {
      // A folder that was merged into has the time of the merge.
      let isMatch: Bool =
        attributes.kind == .folder
        ? status.kind == .directory && found == nil
        : status.modified == attributes.modified && (status.kind == .link || status.size == attributes.size)
      if isMatch { found = names.current }
      guard names.advanceNumber() else { break }
    }
    return found
  }
}
