import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// An item as it was at one moment. Its calls block.
enum ItemSnapshot: Sendable {
  /// A plain file's status says all, at a fraction of the cost of a scan.
  case file(name: [UInt8], FileStatus)
  case tree(SourceTree)

  /// Nil if `folder` has no such item. `offeredName` is what a scan calls it, if not `name`.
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

  /// What is sent of an item, which lacks what is excluded.
  init?(of job: ItemJob, in folder: Directory, exclude: [String]) throws {
    try self.init(
      of: job.path.localName, in: folder, as: job.path.name,
      options: job.options(exclude: exclude))
  }

  /// Equal for two snapshots only if nothing was written, replaced, added or removed between them.
  var fingerprint: UInt128 {
    switch self {
    case .file(_, let status): UInt128(status.stamp)
    case .tree(let tree): tree.fingerprint
    }
  }

  /// What an outcome is about. A kept folder is only its files, since moving those out changes its folders.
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

  /// Nil unless it is a folder.
  var folder: SourceTree? {
    if case .tree(let tree) = self, tree.manifest[0].kind == .folder { tree } else { nil }
  }

  /// Every entry in it, itself first.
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

  /// Whether a process has any of its files open for writing, and if so the first such.
  func writers(in folder: Directory) throws -> (File.Writers, path: LocalPath?) {
    switch self {
    case .tree(let tree):
      return try tree.writers()
    case .file(let name, _):
      let writers: File.Writers = try folder.openFile(name).writers
      return (writers, writers == .some ? LocalPath(bytes: name) : nil)
    }
  }

  /// False also if a file has gone.
  func isFreeOfWriters(in folder: Directory) -> Bool {
    (try? writers(in: folder)).map { $0.path == nil } ?? false
  }

  /// Whether the item, which was moved to `newName` in `folder`, is still the same and has no writer.
  ///
  /// Writers are sought first: one that is gone by then has left its mark for the look that follows.
  func isIntact(as newName: [UInt8], in folder: Directory) throws -> Bool {
    switch self {
    case .tree(let tree):
      return try folder.scan(newName).writers().path == nil
        && folder.scan(newName, as: name).isUnchanged(since: tree)
    case .file(_, let before):
      guard try folder.openFile(newName).writers != .some, let now = try folder.status(of: newName) else {
        return false
      }
      // The move itself has set the change time.
      return now.isSameFile(as: before) && now.size == before.size && now.modified == before.modified
    }
  }
}

extension ItemJob {
  /// A queued send keeps the options of the command that recorded it.
  func options(exclude: [String]) -> FolderOptions {
    path.queued?.options ?? FolderOptions(exclude: exclude + history.restless)
  }
}

extension SourceTree {
  /// The indices of its files and links.
  var files: [Int] { manifest.indices.filter { manifest[$0].kind != .folder } }
}

extension Directory {
  /// Scans an item of this folder. A link is not followed.
  func scan(_ name: [UInt8], as offeredName: [UInt8]? = nil, options: FolderOptions = FolderOptions()) throws
    -> SourceTree
  {
    let root = SourceRoot(
      path: path.appending(name), name: offeredName ?? name, followsSymlink: false)
    return try SourceTree(scanning: [root], options: options)
  }
}
