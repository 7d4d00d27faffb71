import Nearby
import NearbyPlatform
import NearbyWire

/// Puts content into a staged tree, and finishes the tree once all of it is there.
final class TreeWriter {
  private let tree: StagedTree
  private let manifest: Manifest
  private var cursor: TreeCursor
  /// The files that are written in parts, each with its size when it was last put away.
  private var sizes: [Int: Int64] = [:]
  private var adopted: Set<Int> = []
  private var currentIndex: Int?
  private var current: FileWriter?

  init(_ tree: StagedTree) {
    self.tree = tree
    manifest = tree.manifest
    cursor = TreeCursor(tree)
  }

  /// Takes over the files of an earlier attempt, given with their sizes.
  func adopt(_ files: [Int: Int64]) {
    sizes = files
    adopted = Set(files.keys)
  }

  /// Writes the parts of files in `chunk`. Returns the whole new files in it, which any thread can create.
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
      try putAwayCurrent()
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

  /// Adds empty files and links, then sets times and modes. It goes backwards, so that a folder is sealed
  /// after everything in it, and links come after every byte is written.
  func finish() throws {
    try putAwayCurrent()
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
      // It could lead to a file that is executable.
      leaveOut(index, because: "a launcher from a device that is not trusted may not be a link")
    case .link:
      try makeSymlink(index)
    case .file where manifest[index].size == 0:
      let file: File = try tree.createFile(index, using: &cursor).file
      try tree.restrict(file, as: index, isNew: true)
      try tree.putAway(file, as: index, using: &cursor)
    case .file
    where adopted.contains(index) || (manifest[index].permissions & 0o200 == 0 && sizes[index] != nil):
      // The attempt that wrote an adopted file may never have flushed it.
      guard let file = try reopen(index) else { return }
      try tree.restrict(file, as: index)
      try tree.close(file, as: index, using: &cursor)
    case .file:
      break
    }
  }

  /// For writing even if only to flush, since SMB ignores a flush of a file that is open for reading.
  private func reopen(_ index: Int) throws -> File? {
    try unlessMissing { try cursor.file(at: index, forWriting: true) }
  }

  private func putAwayCurrent() throws {
    guard let index = currentIndex.take(), var writer = current.take() else { return }
    writer.startWriteBack()
    sizes[index] = writer.size
    try tree.putAway(writer.file, as: index, using: &cursor)
  }

  private func makeSymlink(_ index: Int) throws {
    do {
      try tree.create(index, using: &cursor) { (folder, name) throws(SystemError) in
        try folder.makeSymlink(name, to: manifest.symlinkTarget(of: index))
        try folder.setModified(manifest[index].modified, of: name)
      }
    } catch {
      guard error.isUnsupported || error.isForbiddenName else { throw error }
      leaveOut(index, because: "the inbox's file system cannot hold this link")
    }
  }

  private func leaveOut(_ index: Int, because reason: String) {
    tree.findings.withLock {
      $0.unstaged.insert(index)
      $0.altered[index] = nil
    }
    tree.note(on: index) { $0.noteSkipped(manifest.path(of: index), reason: reason) }
  }
}
