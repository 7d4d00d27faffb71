import Nearby
import NearbyPlatform
import NearbyWire

/// Writes content into the files of a `StagedTree`, and finishes the tree once all content has arrived.
///
/// `Assembly` uses it from one task. It writes one file at a time, and reopens a file that gets more content
/// later.
final class TreeWriter {
  private let tree: StagedTree
  private let manifest: Manifest
  private var cursor: TreeCursor
  /// The files that are written in several parts, by manifest index, each with its size when it was last
  /// closed.
  private var sizes: [Int: Int64] = [:]
  /// The files that an earlier attempt staged, by manifest index.
  private var adopted: Set<Int> = []
  private var currentIndex: Int?
  private var current: FileWriter?

  init(_ tree: StagedTree) {
    self.tree = tree
    manifest = tree.manifest
    cursor = TreeCursor(tree)
  }

  /// Takes over the files that an earlier attempt staged. `files` maps their manifest indices to their sizes.
  func adopt(_ files: [Int: Int64]) {
    sizes = files
    adopted = Set(files.keys)
  }

  /// Writes the pieces of `chunk` that are only part of a file, or belong to an existing staged file. Returns
  /// the remaining pieces, which are whole new files that any thread can create.
  func writeParts(of chunk: Chunk) throws -> [Manifest.Piece] {
    var wholeFiles: [Manifest.Piece] = []
    for piece in manifest.pieces(in: chunk.range) {
      if piece.range.count == manifest[piece.index].size, sizes[piece.index] == nil {
        wholeFiles.append(piece)
      } else {
        try chunk.withBytes(of: piece.content) {
          try write($0, toFile: piece.index, at: piece.range.lowerBound)
        }
      }
    }
    return wholeFiles
  }

  func write(_ bytes: UnsafeRawBufferPointer, toFile index: Int, at offset: Int64) throws {
    if currentIndex != index {
      try closeCurrentFile()
      if let size = sizes.updateValue(0, forKey: index) {
        guard let file = try reopen(index), try file.status().size == size else {
          throw NearbyError.stagingDisturbed
        }
        current = FileWriter(file, size: size, isSparse: manifest[index].isSparse)
      } else {
        current = try tree.createFile(index, using: &cursor)
      }
      currentIndex = index
    }
    try current?.write(bytes, at: offset)
  }

  /// Creates the empty files and the symlinks, and sets times and permissions. It visits entries in reverse
  /// order, so that a folder's time and permissions are set after its contents. Symlinks are created only
  /// now, so that no write can follow one. A symlink is reported as skipped if the file system cannot hold
  /// it, or if it is a stranger's `.desktop` launcher.
  func finish() throws {
    try closeCurrentFile()
    let unstaged: Set<Int> = tree.findings.withLock { $0.unstaged }
    for index in tree.indices.reversed() where !unstaged.contains(index) {
      try unlessMissing { try finish(index) }
    }
    tree.noteAlteredNames()
  }

  private func finish(_ index: Int) throws {
    switch manifest[index].kind {
    case .folder:
      let folder: Directory = try cursor.folder(at: index)
      try folder.setModified(manifest[index].modified)
      try tree.restrict(folder, as: index)
    case .link where tree.isStrangersLauncher(index):
      // The symlink could point to an executable file.
      leaveOut(index, because: "a launcher from a device that is not trusted may not be a symlink")
    case .link:
      try makeSymlink(index)
    case .file where manifest[index].size == 0:
      let file: File = try tree.createFile(index, using: &cursor).file
      try tree.restrict(file, as: index, isNew: true)
      try tree.finishFile(file, as: index, using: &cursor)
    case .file
    where adopted.contains(index) || (manifest[index].permissions & 0o200 == 0 && sizes[index] != nil):
      // The earlier attempt that wrote an adopted file may never have flushed it.
      guard let file = try reopen(index) else { return }
      try tree.restrict(file, as: index)
      try tree.close(file, as: index, using: &cursor)
    case .file:
      break
    }
  }

  /// Opens a staged file again, or returns nil if it is missing. The file is opened for writing even if it is
  /// only flushed, because SMB ignores a flush of a file that is open for reading.
  private func reopen(_ index: Int) throws -> File? {
    try unlessMissing { try cursor.file(at: index, forWriting: true) }
  }

  private func closeCurrentFile() throws {
    guard let index = currentIndex.take(), var writer = current.take() else { return }
    writer.startWriteBack()
    sizes[index] = writer.size
    try tree.finishFile(writer.file, as: index, using: &cursor)
  }

  private func makeSymlink(_ index: Int) throws {
    do {
      try tree.create(index, using: &cursor) { (folder, name) throws(SystemError) in
        try folder.makeSymlink(name, to: manifest.symlinkTarget(of: index))
        try folder.setModified(manifest[index].modified, of: name)
      }
    } catch {
      guard error.isUnsupported || error.isForbiddenName else { throw error }
      leaveOut(index, because: "the inbox's file system cannot hold this symlink")
    }
  }

  /// Marks an entry as not staged, and reports it as skipped.
  private func leaveOut(_ index: Int, because reason: String) {
    tree.findings.withLock {
      $0.unstaged.insert(index)
      $0.altered[index] = nil
    }
    tree.note(on: index) { $0.noteSkipped(manifest.path(of: index), reason: reason) }
  }
}
