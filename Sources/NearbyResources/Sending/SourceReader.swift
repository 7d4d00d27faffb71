import NearbyPlatform
import NearbyWire

/// Reads a tree's content by offset, and vouches that each file was unchanged when it was read.
struct SourceReader {
  private let tree: SourceTree
  private var cursor: TreeCursor
  private var current: (index: Int, file: File)?
  private var uncheckedBytes: Int64 = 0

  init(_ tree: SourceTree) {
    self.tree = tree
    cursor = TreeCursor(tree)
  }

  mutating func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int64) throws {
    for piece in tree.manifest.pieces(in: offset..<offset + Int64(buffer.count)) {
      let file: File = try file(at: piece.index)
      let start = Int(piece.offset - offset)
      let part: UnsafeMutableRawBufferPointer = .init(rebasing: buffer[start..<start + piece.range.count])
      let count: Int = try tree.reading(piece.index) { try file.read(into: part, at: piece.range.lowerBound) }
      guard count == part.count else { throw tree.changed(piece.index) }
    }
    uncheckedBytes += Int64(buffer.count)
    if uncheckedBytes >= EngineLimits.recheckBytes { try checkUnchanged() }
  }

  /// Whether `range` lies in a hole of a sparse file.
  mutating func isHole(_ range: Range<Int64>) throws -> Bool {
    var pieces: Manifest.Pieces = tree.manifest.pieces(in: range)
    guard let piece = pieces.next(), piece.content == range, tree.manifest[piece.index].isSparse else {
      return false
    }
    return try file(at: piece.index).isHole(piece.range)
  }

  /// Must follow the last read; files left earlier were checked then.
  mutating func checkUnchanged() throws {
    uncheckedBytes = 0
    if let current { try tree.verify(current.index, current.file) }
  }

  private mutating func file(at index: Int) throws -> File {
    if let current, current.index == index { return current.file }
    try checkUnchanged()
    let file: File = try tree.reading(index) { try cursor.file(at: index) }
    current = (index, file)
    return file
  }
}
