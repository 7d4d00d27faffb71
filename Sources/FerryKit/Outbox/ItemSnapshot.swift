import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// The names, sizes and times of an item at one moment.
///
/// `Inspector`, `SentFolder` and `Retention` compare snapshots to prove that an item has not changed before
/// they send, move or delete it. The initialisers and the methods that take a folder block.
enum ItemSnapshot: Sendable {
  /// A regular file, whose status is enough and costs much less than a scan.
  case file(name: [UInt8], FileStatus)
  /// A scanned item, which is usually a folder or a symlink.
  case tree(SourceTree)

  /// Takes a snapshot, or returns nil if `folder` has no such item. `offeredName` replaces `name` in a scan's
  /// manifest.
  init?(
    of name: [UInt8], in folder: Directory, as offeredName: [UInt8]? = nil,
    options: FolderOptions = FolderOptions()
  )
    throws
  {
    guard let status = try folder.status(of: name) else { return nil }
    self =
      status.kind == .file
      ? .file(name: name, status) : .tree(try folder.scan(name, as: offeredName, options: options))
  }

  /// Takes a snapshot of the part of a job's item that is sent, which omits the excluded entries.
  init?(of job: ItemJob, in folder: Directory, exclude: [String]) throws {
    try self.init(
      of: job.path.localName, in: folder, as: job.path.name,
      options: job.options(exclude: exclude))
  }

  /// A value that is equal for two snapshots only if nothing was written, replaced, added or removed between
  /// them.
  var fingerprint: UInt128 {
    switch self {
    case .file(_, let status): UInt128(status.stamp)
    case .tree(let tree): tree.fingerprint
    }
  }

  /// Returns the version that the item's records refer to, which is normally its fingerprint. A kept folder's
  /// version covers only its files, because archiving those files changes the times of its folders.
  func version(for job: ItemJob) -> UInt128 {
    guard job.history.isKept, let tree = folder else { return fingerprint }
    let files: [UInt128] = tree.files.flatMap {
      [contentDigest(tree.manifest.path(of: $0)), UInt128(tree.stamps[$0])]
    }
    return (files + [UInt128(tree.leftOut.count)]).withUnsafeBytes { contentDigest($0) }
  }

  var name: [UInt8] {
    switch self {
    case .file(let name, _): name
    case .tree(let tree): tree.manifest.name(of: 0)
    }
  }

  var size: ItemSize {
    switch self {
    case .file(_, let status): ItemSize(bytes: status.size, files: 1)
    case .tree(let tree):
      ItemSize(bytes: tree.manifest.totalBytes, entries: tree.manifest.count, files: tree.files.count)
    }
  }

  var newestChange: FileTime {
    switch self {
    case .file(_, let status): status.changed
    case .tree(let tree): tree.newestChange
    }
  }

  var fileStatus: FileStatus? { if case .file(_, let status) = self { status } else { nil } }

  /// The scanned tree if the item is a folder, or else nil.
  var folder: SourceTree? {
    if case .tree(let tree) = self, tree.manifest[0].kind == .folder { tree } else { nil }
  }

  /// All entries of the item, beginning with the item itself.
  var entries: [(name: [UInt8], attributes: Manifest.Attributes)] {
    switch self {
    case .tree(let tree):
      return tree.manifest.indices.map { (tree.manifest.name(of: $0), tree.manifest[$0]) }
    case .file(let name, let status):
      let attributes = Manifest.Attributes(
        kind: .file, size: status.size, permissions: status.permissions, seconds: status.modified.seconds,
        nanoseconds: status.modified.nanoseconds, isSparse: status.allocated < status.size - 4096)
      return [(name, attributes)]
    }
  }

  /// Returns whether any of the item's files is open for writing, which may be unknown, and the path of the
  /// first such file.
  func writers(in folder: Directory) throws -> (File.Writers, path: LocalPath?) {
    switch self {
    case .tree(let tree):
      return try tree.writers()
    case .file(let name, _):
      let writers: File.Writers = try folder.openFile(name).writers
      return (writers, writers == .some ? LocalPath(bytes: name) : nil)
    }
  }

  /// Returns whether no file of the item is known to be open for writing. An error, such as a missing file,
  /// gives false.
  func isFreeOfWriters(in folder: Directory) -> Bool {
    guard let found = try? writers(in: folder) else { return false }
    return found.path == nil
  }

  /// Returns whether the item, after its move to `newName` in `folder`, is unchanged and has no writer.
  ///
  /// Writers are checked first, because the comparison that follows then detects the changes of any writer
  /// that has already closed its file.
  func isIntact(as newName: [UInt8], in folder: Directory) throws -> Bool {
    switch self {
    case .tree(let tree):
      return try folder.scan(newName).writers().path == nil
        && folder.scan(newName, as: name).isUnchanged(since: tree)
    case .file(_, let before):
      guard try folder.openFile(newName).writers != .some, let now = try folder.status(of: newName) else {
        return false
      }
      // The change time is not compared, because the move itself has updated it.
      return now.isSameFile(as: before) && now.size == before.size && now.modified == before.modified
    }
  }
}

extension ItemJob {
  /// Returns the options for scanning the item. A queued send uses the options of its `ferry send` command,
  /// and an outbox item excludes the given patterns and its unsettled files.
  func options(exclude: [String]) -> FolderOptions {
    path.queued?.options ?? FolderOptions(exclude: exclude + history.unsettledPaths)
  }
}

extension SourceTree {
  /// The manifest indices of the tree's files and symlinks.
  var files: [Int] { manifest.indices.filter { manifest[$0].kind != .folder } }
}

extension Directory {
  /// Scans an item of this folder, without following a symlink. `offeredName` replaces `name` in the
  /// manifest.
  func scan(_ name: [UInt8], as offeredName: [UInt8]? = nil, options: FolderOptions = FolderOptions()) throws
    -> SourceTree
  {
    let root = SourceRoot(
      path: path.appending(name), name: offeredName ?? name, followsSymlink: false)
    return try SourceTree(scanning: [root], options: options)
  }
}
