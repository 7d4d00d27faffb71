import NearbyPlatform
import NearbyWire

/// Puts content into a staged tree, and finishes the tree once all of it is there.
final class TreeWriter {
  private let tree: StagedTree
  private let manifest: Manifest
  private var cursor: TreeCursor
  /// Files that exist but were written in parts, and so are not sealed yet.
  private var unsealed: Set<Int> = []
  private var currentIndex: Int?
  private var current: FileWriter?

  init(_ tree: StagedTree) {
    self.tree = tree
    manifest = tree.manifest
    cursor = TreeCursor(tree)
  }

  /// Takes over the files of an earlier attempt.
  func adopt(_ files: some Sequence<Int>) { unsealed.formUnion(files) }

  /// Writes the parts of files in `chunk`. Returns the whole new files in it, which any thread can create.
  func writeParts(of chunk: Chunk) throws -> [Manifest.Piece] {
    var wholeFiles: [Manifest.Piece] = []
    for piece in manifest.pieces(in: chunk.range) {
      if piece.range.count == manifest[piece.index].size, !unsealed.contains(piece.index) {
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
      current?.startWriteBack()
      current =
        unsealed.insert(index).inserted
        ? try tree.createFile(index, using: &cursor)
        : FileWriter(try cursor.file(at: index, forWriting: true), isSparse: manifest[index].isSparse)
      currentIndex = index
    }
    try current?.write(bytes, at: offset)
  }

  /// Adds empty files and links, then sets times and modes. It goes backwards, so that a folder is sealed
  /// after everything in it, and links come after every byte is written.
  func finish(leavingOut unstaged: Set<Int>, report: inout DeliveryReport) throws {
    current = nil
    for index in manifest.indices.reversed() where !unstaged.contains(index) {
      switch manifest[index].kind {
      case .folder: try tree.seal(try cursor.folder(at: index), as: index)
      case .link: try makeLink(index, report: &report)
      case .file where manifest[index].size == 0:
        try tree.seal(try tree.createFile(index, using: &cursor).file, as: index)
      case .file where unsealed.contains(index): try tree.seal(try cursor.file(at: index), as: index)
      case .file: break
      }
    }
    tree.noteAlteredNames(in: &report)
  }

  private func makeLink(_ index: Int, report: inout DeliveryReport) throws {
    do {
      try tree.create(index, using: &cursor) { (folder, name) throws(SystemError) in
        try folder.makeLink(name, to: manifest.linkTarget(of: index))
        try folder.setModified(manifest[index].modified, of: name)
      }
    } catch {
      guard error.isUnsupported || error.isForbiddenName else { throw error }
      report.noteSkipped(manifest.path(of: index), reason: "the inbox's file system cannot hold this link")
    }
  }
}
