import NearbyPlatform
import NearbyWire

/// Reads the content of one `SourceTree` by offset, for `ItemReader`.
///
/// It checks each file against the scan when it moves on to another file, and throws if the file has changed.
/// The caller must call `checkUnchanged` for the last file.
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
      let part = UnsafeMutableRawBufferPointer(rebasing: buffer[start..<start + piece.range.count])
      let count: Int = try tree.reading(piece.index) { try file.read(into: part, at: piece.range.lowerBound) }
      guard count == part.count else { throw tree.changed(piece.index) }
    }
    uncheckedBytes += Int64(buffer.count)
    if uncheckedBytes >= EngineLimits.recheckBytes { try checkUnchanged() }
  }

  /// Returns whether `range` lies entirely in a hole of a sparse file.
  mutating func isHole(_ range: Range<Int64>) throws -> Bool {
    var pieces: Manifest.Pieces = tree.manifest.pieces(in: range)
    guard let piece = pieces.next(), piece.content == range, tree.manifest[piece.index].isSparse else {
      return false
    }
    return try file(at: piece.index).isHole(piece.range)
  }

  /// Throws if the file that was read last has changed since the scan. Call it after the last read. Earlier
  /// files were checked when the reader moved on from them.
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
