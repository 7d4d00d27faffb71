import NearbyPlatform
import NearbyWire

/// A manifest's entries inside a staging area. Several threads may create files in it at once.
final class StagedTree: TreeLayout {
  let manifest: Manifest
  private let root: Directory
  /// The entries whose names this file system refused.
  private let altered: Locked<[Int: [UInt8]]> = Locked([:])
  /// The folders that an earlier attempt made.
  private let keptFolders: Locked<Set<Int>> = Locked([])

  init(_ manifest: Manifest, in root: Directory) {
    self.manifest = manifest
    self.root = root
  }

  func noteAlteredNames(in report: inout DeliveryReport) {
    for (index, name) in altered.withLock({ $0 }).sorted(by: { $0.key < $1.key }) {
      report.noteRenamed(manifest.path(of: index), to: name)
    }
  }

  func folder(holdingRoot index: Int) -> Directory { root }

  func localName(of index: Int) -> [UInt8] {
    if manifest.depth(of: index) == 0 { return StagingArea.name(ofRoot: index) }
    return altered.withLock { $0[index] } ?? manifest.name(of: index)
  }

  /// Keeps the folders and files that an earlier attempt left, removes all else, and returns the size
  /// of each file. The contents are not yet known to be right.
  func takeStock() throws -> [Int: Int64] {
    var sizes: [Int: Int64] = [:]
    var next: Int = 0
    try takeStock(of: root, depth: 0, next: &next, sizes: &sizes)
    return sizes
  }

  func makeFolders() throws {
    var cursor: TreeCursor = TreeCursor(self)
    let kept: Set<Int> = keptFolders.withLock { $0 }
    for index in manifest.indices where manifest[index].kind == .folder && !kept.contains(index) {
      try create(index, using: &cursor) { (folder, name) throws(SystemError) in
        try folder.makeDirectory(name, permissions: manifest[index].permissions | 0o700)
      }
    }
  }

  /// Writes files that lie wholly within `chunk`, and finishes them.
  func createFiles(_ pieces: [Manifest.Piece], from chunk: Chunk) throws {
    var cursor: TreeCursor = TreeCursor(self)
    for piece in pieces {
      var writer: FileWriter = try createFile(piece.index, using: &cursor)
      try chunk.withBytes(of: piece.content) { try writer.write($0, at: 0) }
      try seal(writer.file, as: piece.index, isNew: true)
    }
  }

  func createFile(_ index: Int, using cursor: inout TreeCursor) throws -> FileWriter {
    let file: File = try create(index, using: &cursor) { (folder, name) throws(SystemError) in
      try folder.createFile(name, permissions: manifest[index].permissions | 0o600)
    }
    return FileWriter(file, isSparse: manifest[index].isSparse)
  }

  /// Sets the time, and takes away whatever permissions the source lacks. The mode was otherwise set at
  /// creation, through the umask, and the owner can always read what it received.
  ///
  /// An item that is not `isNew` may have been made for an earlier version of the source.
  func seal(_ item: some OpenItem, as index: Int, isNew: Bool = false) throws {
    try item.setModified(manifest[index].modified)
    let offered: UInt16 = manifest[index].permissions
    guard !isNew || offered & 0o200 == 0 else { return }
    let present: UInt16 = try item.status().permissions
    let wanted: UInt16 = offered & (present | 0o700) | (manifest[index].kind == .folder ? 0o500 : 0o400)
    if wanted != present { try item.setPermissions(wanted) }
  }

  /// Calls `make` with the entry's name, and with others if the file system refuses that one or takes it
  /// for one that differs only in case.
  func create<Made>(
    _ index: Int, using cursor: inout TreeCursor, _ make: (Directory, [UInt8]) throws(SystemError) -> Made
  ) throws(SystemError) -> Made {
    let folder: Directory = try cursor.folder(holding: index)
    var names: NameCandidates = NameCandidates(
      localName(of: index), isFolder: manifest[index].kind == .folder)
    while true {
      do {
        return try make(folder, names.current)
      } catch {
        guard manifest.depth(of: index) > 0 else { throw error }
        try names.advance(after: error)
        altered.withLock { $0[index] = names.current }
      }
    }
  }

  /// Works from the folder's listing, since a look-up would match another spelling on some file systems.
  private func takeStock(of folder: Directory, depth: Int, next: inout Int, sizes: inout [Int: Int64]) throws
  {
    var strays: Set<[UInt8]> = Set(try folder.names())
    while next < manifest.count, manifest.depth(of: next) >= depth, !strays.isEmpty {
      let index: Int = next
      next += 1
      guard manifest.depth(of: index) == depth else { continue }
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
        keptFolders.withLock { _ = $0.insert(index) }
        try takeStock(of: try folder.openDirectory(name), depth: depth + 1, next: &next, sizes: &sizes)
      } else {
        sizes[index] = status.size
      }
    }
    for name in strays { try folder.removeTree(name) }
  }
}
