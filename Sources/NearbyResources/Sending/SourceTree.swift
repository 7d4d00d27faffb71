import Nearby
import NearbyPlatform
import NearbyWire

/// Files and folders as they were at one moment: what is offered, and how to tell if any has changed since.
package final class SourceTree: TreeLayout {
  /// Where a top-level entry is.
  typealias Place = (folder: LocalPath, name: [UInt8])

  /// An entry that was left out on purpose, and the index of its folder unless it is top-level.
  package typealias Excluded = (folder: Int?, name: [UInt8], isFolder: Bool)

  package let manifest: Manifest
  package let arrangement: FolderOptions.Arrangement
  package let excluded: [Excluded]

  /// Equal for two scans only if nothing was written, replaced, added or removed between them.
  package let fingerprint: UInt128
  package let leftOut: [Omission]
  /// Whether `leftOut` has anything with contents, rather than only pipes, sockets and devices.
  package let hasUnreadableItems: Bool
  /// The latest change to anything in the tree.
  package let newestChange: FileTime
  package let stamps: [UInt64]
  /// The paths of the files that had changed since an earlier scan.
  let changedFiles: Set<[UInt8]>
  let rules: SourceRules?
  private let rootPlaces: [Int: Place]
  private let rootInodes: [UInt64]
  private let observer: (any FileObserver)?

  /// Blocks while it reads the folders.
  package init(
    scanning roots: [SourceRoot], options: FolderOptions = FolderOptions(), after earlier: SourceTree? = nil,
    observer: (any FileObserver)? = nil
  ) throws {
    var scan = SourceScan(options: options, after: earlier, observer: observer)
    try scan.add(roots)
    var marked: Manifest = scan.manifest
    // They stay out of the fingerprint, since a mark may be missing only because the entry is new.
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

  /// The same by manifest index.
  package var sources: [Int: [UInt8]] { rootPlaces.mapValues { $0.folder.appending($0.name).bytes } }

  /// How many of `excluded` are not folders. An excluded folder is never entered, so its files are not known.
  package var excludedFileCount: Int { excluded.count { !$0.isFolder } }

  package var excludedPaths: [LocalPath] {
    excluded.map { LocalPath(bytes: $0.folder.map(manifest.path) ?? []).appending($0.name) }
  }

  /// Opens the file at a manifest index. Call `checkUnchanged` after reading it.
  package func open(_ index: Int) throws -> File {
    var cursor = TreeCursor(self)
    return try reportingStorageErrors { try reading(index) { try cursor.file(at: index) } }
  }

  /// Throws `.sourceChanged` unless `file` is as it was scanned. A write updates the times before the
  /// bytes, so a check after reading covers everything that was read.
  package func checkUnchanged(_ index: Int, _ file: File) throws {
    try reportingStorageErrors { try verify(index, file) }
  }

  /// Whether a process has any of the files open for writing, and if so the first such.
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

  /// Whether this is `other` again, perhaps moved. A move sets the change time of the top-level items, so
  /// those are compared by size, time and identity instead.
  package func isUnchanged(since other: SourceTree) -> Bool {
    manifest.pages.elementsEqual(other.manifest.pages) && leftOut == other.leftOut
      && rootInodes == other.rootInodes
      && manifest.indices.allSatisfy { manifest.depth(of: $0) == 0 || stamps[$0] == other.stamps[$0] }
  }

  func verify(_ index: Int, _ file: File) throws {
    guard try reading(index, { try file.status() }).stamp == stamps[index] else { throw changed(index) }
  }

  /// Runs `body`, blaming the source for a system error in it.
  func reading<Result>(_ index: Int, _ body: () throws -> Result) throws -> Result {
    do {
      return try body()
    } catch let error as SystemError {
      throw error.isMissing ? changed(index) : TransferFailure(source: .sourceUnreadable, error.description)
    }
  }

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
