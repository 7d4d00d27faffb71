import NearbyPlatform
import NearbyWire

/// Some items of a manifest inside a staging area. Several threads may create files in it at once.
///
/// A file that is not being written has the manifest's time, which is how a later change by another program shows.
final class StagedTree: TreeLayout {
  /// The entries that are delivered, or not, as one.
  struct Item: Sendable {
    let entries: Range<Int>
    /// The number in the area of its first entry.
    var slot: Int = 0
  }

  struct Findings {
    /// The entries whose names this file system refused.
    var altered: [Int: [UInt8]] = [:]
    /// The folders that an earlier attempt made.
    var keptFolders: Set<Int> = []
    /// Files that the inbox keeps as they are, and links that it cannot hold.
    var unstaged: Set<Int> = []
    /// The inbox's files as they were when those were chosen.
    var existing: ExistingFiles?
    /// By the item's first entry.
    var reports: [Int: DeliveryReport] = [:]
    /// A file whose size the manifest does not state, as it was when it ended.
    var stream: (size: Int64, inode: UInt64)?
    /// What that file says, if it is a text.
    var text: String?
    var isFromStranger: Bool = false
  }

  let manifest: Manifest
  let items: [Item]
  let area: StagingArea
  /// Whether its one file has a size and time that the manifest does not state.
  let isStream: Bool
  let arrangement: FolderOptions.Arrangement
  /// Set for an update that is being staged.
  let survey: UpdateSurvey?
  let findings = Locked<Findings>(Findings())
  /// Whether written files are closed at once and flushed later through another descriptor. A local file system
  /// keeps their errors for that flush. For a network or FUSE one only the descriptor that wrote will do.
  let defersFlush: Bool
  private let slots: [Int: Int]
  private let written = Flusher()

  init(
    _ manifest: Manifest, items: [Item], in area: StagingArea, isStream: Bool = false,
    arrangement: FolderOptions.Arrangement = .merge, survey: UpdateSurvey? = nil
  ) {
    self.arrangement = arrangement
    self.survey = survey
    self.isStream = isStream
    self.manifest = manifest
    self.items = items
    self.area = area
    var slots: [Int: Int] = [:]
    for item in items {
      for root in manifest.roots(in: item.entries) {
        slots[root] = item.slot + root - item.entries.lowerBound
      }
    }
    self.slots = slots
    let count: Int = survey?.unsettled.count ?? items.reduce(0) { $0 + $1.entries.count }
    defersFlush = count > EngineLimits.heldFiles && !area.folder.isRemote
  }

  /// The entries that need work: all, but for those that an update leaves as they are.
  var indices: [Int] { items.flatMap(indices(of:)) }

  func indices(of item: Item) -> [Int] { survey?.unsettled ?? Array(item.entries) }

  func folder(holdingRoot index: Int) -> Directory { area.folder }

  func localName(of index: Int) -> [UInt8] {
    if manifest.depth(of: index) == 0 { return StagingArea.name(ofSlot: slots[index] ?? index) }
    return findings.withLock { $0.altered[index] } ?? manifest.name(of: index)
  }

  /// Changes the report of the item that an entry belongs to.
  func note(on index: Int, _ change: (inout DeliveryReport) -> Void) {
    let first: Int = items.count == 1 ? items[0].entries.lowerBound : manifest.root(of: index)
    findings.withLock { change(&$0.reports[first, default: DeliveryReport()]) }
  }

  func report(of item: Item) -> DeliveryReport {
    findings.withLock { $0.reports[item.entries.lowerBound] } ?? DeliveryReport()
  }

  /// What is known of an item's entries before they are placed.
  func placings(of item: Item) -> FileList.Placings {
    var placings = FileList.Placings()
    findings.withLock { findings in
      placings.names = findings.altered
      for index in item.entries where findings.unstaged.contains(index) || survey?.isSettled(index) == true {
        placings.fates[index] = .alreadyThere
      }
    }
    return placings
  }

  func noteAlteredNames() {
    for (index, name) in findings.withLock({ $0.altered }).sorted(by: { $0.key < $1.key }) {
      note(on: index) { $0.noteRenamed(manifest.path(of: index), to: name) }
    }
  }

  /// Whether an entry is a stranger's `.desktop` file, which a file manager runs if it is executable.
  func isStrangersLauncher(_ index: Int) -> Bool {
    manifest[index].kind != .folder && findings.withLock { $0.isFromStranger }
      && String(decoding: manifest.name(of: index), as: UTF8.self).lowercased().utf8.reversed()
        .starts(with: ".desktop".utf8.reversed())
  }

  private func permissions(of index: Int) -> UInt16 {
    let offered: UInt16 = manifest[index].permissions
    return offered & 0o111 != 0 && isStrangersLauncher(index) ? offered & 0o666 : offered
  }

  // MARK: Making

  /// Keeps the folders and files that an earlier attempt left, removes all else, and returns the size
  /// of each file. The contents are not yet known to be right.
  func takeStock() throws -> [Int: Int64] {
    guard !StagingArea.Kind.shared.matches(area.name) else { return [:] }
    var sizes: [Int: Int64] = [:]
    var rest: Range<Int> = items[0].entries
    try takeStock(of: area.folder, depth: 0, rest: &rest, sizes: &sizes)
    return sizes
  }

  func makeFolders() throws {
    var cursor = TreeCursor(self)
    let kept: Set<Int> = findings.withLock { $0.keptFolders }
    for index in indices where manifest[index].kind == .folder && !kept.contains(index) {
      try create(index, using: &cursor) { (folder, name) throws(SystemError) in
        try folder.makeDirectory(name, permissions: manifest[index].permissions | 0o700)
      }
    }
  }

  /// Writes files that lie wholly within `chunk`, and finishes them.
  func createFiles(_ pieces: [Manifest.Piece], from chunk: Chunk) throws {
    var cursor = TreeCursor(self)
    for piece in pieces {
      var writer: FileWriter = try createFile(piece.index, using: &cursor)
      try chunk.withBytes(of: piece.content) { try writer.write($0, at: 0) }
      try restrict(writer.file, as: piece.index, isNew: true)
      try putAway(writer.file, as: piece.index, using: &cursor)
    }
  }

  func createFile(_ index: Int, using cursor: inout TreeCursor) throws -> FileWriter {
    let file: File = try create(index, using: &cursor) { (folder, name) throws(SystemError) in
      try folder.createFile(name, permissions: permissions(of: index) | 0o600)
    }
    return FileWriter(file, isSparse: manifest[index].isSparse)
  }

  /// Takes away whatever permissions the source lacks. The mode was otherwise set at creation, through the
  /// umask, and the owner can always read what it received.
  ///
  /// An item that is not `isNew` may have been made for an earlier version of the source.
  func restrict(_ item: some OpenItem, as index: Int, isNew: Bool = false) throws {
    let offered: UInt16 = permissions(of: index)
    guard !isNew || offered & 0o200 == 0 else { return }
    let present: UInt16 = try item.status().permissions
    let wanted: UInt16 = offered & (present | 0o700) | (manifest[index].kind == .folder ? 0o500 : 0o400)
    if wanted != present { try item.setPermissions(wanted) }
  }

  /// Gives a file that was written its time, and has it flushed and closed.
  func putAway(_ file: File, as index: Int, using cursor: inout TreeCursor) throws {
    try file.setModified(manifest[index].modified)
    try close(file, as: index, using: &cursor)
  }

  /// Has the one file of a stream flushed and closed, and notes how it ended.
  func putAway(stream writer: FileWriter, as index: Int) throws {
    var cursor = TreeCursor(self)
    let inode: UInt64 = try writer.file.status().inode
    findings.withLock { $0.stream = (writer.size, inode) }
    try close(writer.file, as: index, using: &cursor)
  }

  /// Has a file flushed and closed, and removed if either fails.
  func close(_ file: File, as index: Int, using cursor: inout TreeCursor) throws {
    if defersFlush { return try file.close() }
    let folder: Directory = try cursor.folder(holding: index)
    let name: [UInt8] = localName(of: index)
    let root: [UInt8] = localName(of: manifest.root(of: index))
    try written.add(file) { [area] in
      if (try? folder.remove(name)) == nil { try? area.folder.removeTree(root) }
    }
  }

  /// Calls `make` with the entry's name, and with others if the file system refuses that one or takes it
  /// for one that differs only in case.
  func create<Made>(
    _ index: Int, using cursor: inout TreeCursor, _ make: (Directory, [UInt8]) throws(SystemError) -> Made
  ) throws(SystemError) -> Made {
    let folder: Directory = try cursor.folder(holding: index)
    var names = NameCandidates(
      localName(of: index), isFolder: manifest[index].kind == .folder)
    while true {
      do {
        return try make(folder, names.current)
      } catch {
        guard manifest.depth(of: index) > 0 else { throw error }
        try names.advance(after: error, in: folder)
        findings.withLock { $0.altered[index] = names.current }
      }
    }
  }

  // MARK: Leaving

  /// Flushes and closes the files that are still open.
  func flushWritten() throws { try written.finish() }

  /// Adds to `flusher` all else that a receipt will vouch for.
  func flushRest(with flusher: Flusher) throws {
    let (unstaged, existing): (Set<Int>, ExistingFiles?) = findings.withLock { ($0.unstaged, $0.existing) }
    try existing?.flush(unstaged, with: flusher)
    var cursor = TreeCursor(self)
    for index in indices where !unstaged.contains(index) {
      let kind: Manifest.Kind = manifest[index].kind
      guard kind == .folder || (kind == .file && defersFlush) else { continue }
      let item: (any OpenItem)? = try unlessMissing {
        if kind == .folder { return try cursor.folder(at: index) }
        return try cursor.file(at: index)
      }
      if let item { try flusher.add(item) }
    }
    try flusher.add(area.folder)
  }

  func remove(_ item: Item) throws {
    for root in manifest.roots(in: item.entries) { try area.folder.removeTree(localName(of: root)) }
  }

  /// Works from the folder's listing, since a look-up would match another spelling on some file systems.
  private func takeStock(of folder: Directory, depth: Int, rest: inout Range<Int>, sizes: inout [Int: Int64])
    throws
  {
    var strays = Set<[UInt8]>(try folder.names())
    while let index = rest.first, manifest.depth(of: index) >= depth, !strays.isEmpty {
      rest = rest.dropFirst()
      guard manifest.depth(of: index) == depth, survey?.isSettled(index) != true else { continue }
      let name: [UInt8] = localName(of: index)
      guard strays.contains(name), let status = try folder.status(of: name) else { continue }
      let isFolder: Bool = status.kind == .directory && manifest[index].kind == .folder
      guard isFolder || (status.kind == .file && status.size > 0 && status.size <= manifest[index].size)
      else {
        continue
      }
      strays.remove(name)
      if status.permissions & 0o200 == 0 { try folder.setPermissions(status.permissions | 0o200, of: name) }
      if isFolder {
        findings.withLock { _ = $0.keptFolders.insert(index) }
        try takeStock(of: try folder.openDirectory(name), depth: depth + 1, rest: &rest, sizes: &sizes)
      } else {
        if status.modified != manifest[index].modified {
          try folder.setModified(manifest[index].modified, of: name)
        }
        sizes[index] = status.size
      }
    }
    for name in strays { try folder.removeTree(name) }
  }
}

/// Nil if another program has taken away what `body` works on. The inspection before the commit finds that.
@discardableResult
func unlessMissing<Result>(_ body: () throws -> Result?) throws -> Result? {
  do { return try body() } catch let error as SystemError where error.isMissing { return nil }
}

extension Manifest {
  func root(of index: Int) -> Int { parent(of: index).map(root(of:)) ?? index }

  /// The top-level entries among `entries`, which are the whole manifest or one item of a shared offer.
  func roots(in entries: Range<Int>) -> [Int] { entries == indices ? roots : [entries.lowerBound] }

  func content(of entries: Range<Int>) -> Range<Int64> {
    content(of: entries.lowerBound).lowerBound..<content(of: entries.upperBound - 1).upperBound
  }

  func label(of entries: Range<Int>) -> String {
    entries == indices ? label : printable(name(of: entries.lowerBound))
  }
}
