import Nearby
import NearbyPlatform
import NearbyWire

/// An immutable snapshot of the files and folders to send: their manifest, and a stamp for each entry that
/// reveals later changes.
///
/// The outbox and `Resource` create it by scanning. The code that reads the content checks each file against
/// the snapshot, so a file that changed is never delivered.
package final class SourceTree: TreeLayout {
  /// The location on disk of a top-level entry.
  typealias Place = (folder: LocalPath, name: [UInt8])

  /// An entry that an exclude pattern or git excluded. `folder` is the manifest index of its parent, or nil
  /// for a top-level entry.
  package typealias Excluded = (folder: Int?, name: [UInt8], isFolder: Bool)

  package let manifest: Manifest
  package let arrangement: FolderOptions.Arrangement
  package let excluded: [Excluded]

  /// A digest of the snapshot. Two scans have equal fingerprints only if nothing was written, replaced, added
  /// or removed between them.
  package let fingerprint: UInt128
  /// The entries that could not be included, such as unreadable files and sockets. Excluded entries are not
  /// listed.
  package let leftOut: [Omission]
  /// Whether `leftOut` includes an entry whose content cannot be read, as opposed to only pipes, sockets and
  /// devices.
  package let hasUnreadableItems: Bool
  /// The latest change time of any entry in the tree.
  package let newestChange: FileTime
  /// The `FileStatus.stamp` of each entry, by manifest index.
  package let stamps: [UInt64]
  /// The offered paths of the files that had changed since the previous scan.
  let changedFiles: Set<[UInt8]>
  let rules: SourceRules?
  private let rootPlaces: [Int: Place]
  private let rootInodes: [UInt64]
  private let observer: (any FileObserver)?

  /// Scans `roots`, which blocks. If `earlier` is a previous scan, a file that has changed before both that
  /// scan and this scan is left out, unless it is the only root.
  package init(
    scanning roots: [SourceRoot], options: FolderOptions = FolderOptions(), after earlier: SourceTree? = nil,
    observer: (any FileObserver)? = nil
  ) throws {
    var scan = SourceScan(options: options, after: earlier, observer: observer)
    try scan.add(roots)
    var marked: Manifest = scan.manifest
    // Marks are added to a copy, and so stay out of the fingerprint. An entry may lack its mark only because
    // it was written a moment ago.
    for (index, mark) in scan.marks.enumerated() { marked.setMark(mark, of: index) }
    manifest = marked
    arrangement = options.arrangement
    excluded = scan.excluded
    rules = scan.rules

    fingerprint = scan.fingerprint
    leftOut = scan.leftOut
    hasUnreadableItems = scan.hasUnreadableItems
    newestChange = scan.newestChange
    stamps = scan.stamps
    changedFiles = scan.changedFiles
    rootPlaces = scan.rootPlaces
    rootInodes = scan.rootInodes
    self.observer = observer
  }

  package var rootPaths: [LocalPath] { rootPlaces.values.map { $0.folder.appending($0.name) } }

  /// The path on disk of each top-level entry, by manifest index.
  package var sources: [Int: [UInt8]] { rootPlaces.mapValues { $0.folder.appending($0.name).bytes } }

  /// The number of excluded entries that are not folders. The scan never enters an excluded folder, so the
  /// files inside are not counted.
  package var excludedFileCount: Int { excluded.count { !$0.isFolder } }

  package var excludedPaths: [LocalPath] {
    excluded.map { LocalPath(bytes: $0.folder.map(manifest.path) ?? []).appending($0.name) }
  }

  /// Opens the file at a manifest index. Call `checkUnchanged` after reading it.
  package func open(_ index: Int) throws -> File {
    var cursor = TreeCursor(self)
    return try reportingStorageErrors { try reading(index) { try cursor.file(at: index) } }
  }

  /// Throws `.sourceChanged` unless `file` is as it was scanned. A write updates the times before the bytes,
  /// so a check after reading covers everything that was read.
  package func checkUnchanged(_ index: Int, _ file: File) throws {
    try reportingStorageErrors { try verify(index, file) }
  }

  /// Returns whether any process has one of the files open for writing, and if so the offered path of the
  /// first such file. The answer is `.unknown` if no writer was found but some file could not be checked.
  package func writers() throws -> (File.Writers, path: LocalPath?) {
    var cursor = TreeCursor(self)
    var answer: File.Writers = .none
    for index in manifest.indices where manifest[index].kind == .file {
      let file: File = try reportingStorageErrors { try reading(index) { try cursor.file(at: index) } }
      let writers: File.Writers = file.writers
      if writers == .some { return (.some, LocalPath(bytes: manifest.path(of: index))) }
      if writers == .unknown { answer = .unknown }
    }
    return (answer, nil)
  }

  /// Returns whether this scan found the same unchanged files as `other`, possibly in another folder. A move
  /// sets the change time of the top-level entries, so they are compared by size, modification time and inode
  /// instead.
  package func isUnchanged(since other: SourceTree) -> Bool {
    manifest.pages.elementsEqual(other.manifest.pages) && leftOut == other.leftOut
      && rootInodes == other.rootInodes
      && manifest.indices.allSatisfy { manifest.depth(of: $0) == 0 || stamps[$0] == other.stamps[$0] }
  }

  /// Throws a `TransferFailure` unless `file` has the stamp that the entry at `index` had in the scan.
  func verify(_ index: Int, _ file: File) throws {
    guard try reading(index, { try file.status() }).stamp == stamps[index] else { throw changed(index) }
  }

  /// Runs `body`, and converts a system error into a failure of the source. A missing file counts as a
  /// changed source.
  func reading<Result>(_ index: Int, _ body: () throws -> Result) throws -> Result {
    do {
      return try body()
    } catch let error as SystemError {
      throw error.isMissing ? changed(index) : TransferFailure(source: .sourceUnreadable, error.description)
    }
  }

  /// Returns the failure that reports that the entry at `index` changed while it was sent.
  func changed(_ index: Int) -> TransferFailure {
    TransferFailure(
      source: .sourceChanged, "\"\(printable(manifest.path(of: index)))\" changed while it was sent")
  }

  func folder(holdingRoot index: Int) throws(SystemError) -> Directory {
    try Directory(traversing: rootPlaces[index]?.folder ?? "", observer: observer)
  }

  func localName(of index: Int) -> [UInt8] {
    manifest.depth(of: index) == 0 ? rootPlaces[index]?.name ?? [] : manifest.name(of: index)
  }
}
