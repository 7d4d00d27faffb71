import NearbyPlatform
import NearbyWire

/// The entries of one or more items while they are being written in a staging area.
///
/// `Assembly` or `StagedFile` fills the tree, and `Commit` moves it into the inbox. Several threads may
/// create files in it at once. Every file that is not being written has the manifest's modification time, so
/// a change by another program can be detected.
final class StagedTree: TreeLayout {
  /// The entries of one item, which are delivered or fail together.
  struct Item: Sendable {
    let entries: Range<Int>
    /// The number that the item's first top-level entry has as its file name in the staging area.
    var slot: Int = 0
  }

  /// The facts that are collected during staging and that the commit needs.
  struct Findings {
    /// The substitute name of each entry whose own name the file system refused, by manifest index.
    var altered: [Int: [UInt8]] = [:]
    /// The staged folders that an earlier attempt created, by manifest index.
    var keptFolders: Set<Int> = []
    /// The entries that have no staged copy: files for which the inbox's version is kept, and symlinks that
    /// were skipped.
    var unstaged: Set<Int> = []
    /// The state of the inbox's files at the time when they were compared with the offer.
    var existing: ExistingFiles?
    /// The delivery report of each item, by the manifest index of the item's first entry.
    var reports: [Int: DeliveryReport] = [:]
    /// The final size and the inode of a streamed file, whose size the manifest does not state.
    var stream: (size: Int64, inode: UInt64)?
    /// The message, if the offer is a text.
    var text: String?
    var isFromStranger: Bool = false
  }

  let manifest: Manifest
  let items: [Item]
  let area: StagingArea
  /// Whether the tree has a single file whose size the manifest does not state, as for a stream, a text or an
  /// upload.
  let isStream: Bool
  let arrangement: FolderOptions.Arrangement
  /// The comparison with the inbox if the tree is an update that is being staged, and otherwise nil.
  let survey: UpdateSurvey?
  let findings = Locked<Findings>(Findings())
  /// Whether each written file is closed at once, and flushed later through a new descriptor. A local file
  /// system keeps write errors for that later flush. A network or FUSE file system reports them only to the
  /// descriptor that wrote.
  let defersFlush: Bool
  /// The number that each top-level entry has as its file name in the staging area, by manifest index.
  private let slots: [Int: Int]
  /// Flushes the written files whose flush is not deferred.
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

  /// The manifest indices of the entries to stage. An update's up-to-date entries are omitted.
  var indices: [Int] { items.flatMap(indices(of:)) }

  func indices(of item: Item) -> [Int] { survey?.unsettled ?? Array(item.entries) }

  func folder(holdingRoot index: Int) -> Directory { area.folder }

  func localName(of index: Int) -> [UInt8] {
    if manifest.depth(of: index) == 0 { return StagingArea.name(ofSlot: slots[index] ?? index) }
    return findings.withLock { $0.altered[index] } ?? manifest.name(of: index)
  }

  /// Changes the delivery report of the item that contains the entry at `index`.
  func note(on index: Int, _ change: (inout DeliveryReport) -> Void) {
    let first: Int = items.count == 1 ? items[0].entries.lowerBound : manifest.root(of: index)
    findings.withLock { change(&$0.reports[first, default: DeliveryReport()]) }
  }

  func report(of item: Item) -> DeliveryReport {
    findings.withLock { $0.reports[item.entries.lowerBound] } ?? DeliveryReport()
  }

  /// Returns what is known about an item's entries before they are placed: which have substitute names, and
  /// which the inbox already has.
  func placings(of item: Item) -> FileList.Placings {
    var placings = FileList.Placings()
    findings.withLock { findings in
      placings.names = findings.altered
      for index in item.entries where findings.unstaged.contains(index) || survey?.isUpToDate(index) == true {
        placings.fates[index] = .alreadyThere
      }
    }
    return placings
  }

  /// Adds each entry that has a substitute name to its item's report, as a rename.
  func noteAlteredNames() {
    for (index, name) in findings.withLock({ $0.altered }).sorted(by: { $0.key < $1.key }) {
      note(on: index) { $0.noteRenamed(manifest.path(of: index), to: name) }
    }
  }

  /// Returns whether an entry is a stranger's `.desktop` file, which a file manager would run if it were
  /// executable.
  func isStrangersLauncher(_ index: Int) -> Bool {
    manifest[index].kind != .folder && findings.withLock { $0.isFromStranger }
      && String(decoding: manifest.name(of: index), as: UTF8.self).lowercased().utf8.reversed()
        .starts(with: ".desktop".utf8.reversed())
  }

  private func permissions(of index: Int) -> UInt16 {
    let offered: UInt16 = manifest[index].permissions
    return offered & 0o111 != 0 && isStrangersLauncher(index) ? offered & 0o666 : offered
  }

  // MARK: Creating entries

  func makeFolders() throws {
    var cursor = TreeCursor(self)
    let kept: Set<Int> = findings.withLock { $0.keptFolders }
    for index in indices where manifest[index].kind == .folder && !kept.contains(index) {
      try create(index, using: &cursor) { (folder, name) throws(SystemError) in
        try folder.makeDirectory(name, permissions: manifest[index].permissions | 0o700)
      }
    }
  }

  /// Creates, writes and finishes files whose content lies entirely within `chunk`.
  func createFiles(_ pieces: [Manifest.Piece], from chunk: Chunk) throws {
    var cursor = TreeCursor(self)
    for piece in pieces {
      var writer: FileWriter = try createFile(piece.index, using: &cursor)
      try chunk.withBytes(of: piece.content) { try writer.write($0, at: 0) }
      try restrict(writer.file, as: piece.index, isNew: true)
      try finishFile(writer.file, as: piece.index, using: &cursor)
    }
  }

  func createFile(_ index: Int, using cursor: inout TreeCursor) throws -> FileWriter {
    let file: File = try create(index, using: &cursor) { (folder, name) throws(SystemError) in
      try folder.createFile(name, permissions: permissions(of: index) | 0o600)
    }
    return FileWriter(file, isSparse: manifest[index].isSparse)
  }

  /// Removes from a staged file or folder the permissions that the source lacks, except that the owner can
  /// always read it. The umask was already applied at creation.
  ///
  /// Pass true for `isNew` if this attempt created the entry. An older entry may have the permissions of an
  /// earlier version of the source.
  func restrict(_ item: some OpenItem, as index: Int, isNew: Bool = false) throws {
    let offered: UInt16 = permissions(of: index)
    guard !isNew || offered & 0o200 == 0 else { return }
    let present: UInt16 = try item.status().permissions
    let ownerAccess: UInt16 = manifest[index].kind == .folder ? 0o500 : 0o400
    let wanted: UInt16 = (offered & (present | 0o700)) | ownerAccess
    if wanted != present { try item.setPermissions(wanted) }
  }

  /// Sets a written file's modification time from the manifest, and then closes it or queues it for flushing,
  /// as `close` does.
  func finishFile(_ file: File, as index: Int, using cursor: inout TreeCursor) throws {
    try file.setModified(manifest[index].modified)
    try close(file, as: index, using: &cursor)
  }

  /// Records the final size and the inode of a streamed file, and then closes it or queues it for flushing,
  /// as `close` does.
  func finishFile(stream writer: FileWriter, as index: Int) throws {
    var cursor = TreeCursor(self)
    let inode: UInt64 = try writer.file.status().inode
    findings.withLock { $0.stream = (writer.size, inode) }
    try close(writer.file, as: index, using: &cursor)
  }

  /// Closes a written file at once if `defersFlush` is true. Otherwise the file is queued to be flushed and
  /// then closed, and is removed if either fails.
  func close(_ file: File, as index: Int, using cursor: inout TreeCursor) throws {
    if defersFlush {
      try file.close()
      return
    }
    let folder: Directory = try cursor.folder(holding: index)
    let name: [UInt8] = localName(of: index)
    let root: [UInt8] = localName(of: manifest.root(of: index))
    try written.add(file) { [area] in
      if (try? folder.remove(name)) == nil { try? area.folder.removeTree(root) }
    }
  }

  /// Calls `make` with the entry's parent folder and name. If the file system refuses the name, or confuses
  /// it with a name that differs only in case, `make` is called again with substitute names. A top-level
  /// entry is named by a number, and gets no substitute.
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

  // MARK: Flushing and removing

  /// Flushes and closes the files that are still open.
  func flushWritten() throws { try written.finish() }

  /// Adds to `flusher` everything that the receipt covers and `flushWritten` does not flush: folders, files
  /// whose flush was deferred, and reused inbox files.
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
}
