/// An entry that the receiver of an update has in an offered folder, and that the offer lacks. The receiver
/// asks the sender whether its rules exclude the entry, and if so leaves it in place.
package struct Stray: Equatable, Sendable {
  /// The entry's path, which starts with an offered top-level name.
  package let path: RelativePath
  package let isFolder: Bool

  package init(path: RelativePath, isFolder: Bool) {
    self.path = path
    self.isFolder = isFolder
  }

  /// Splits `strays` into groups that each fit in one record.
  package static func pages(of strays: [Stray]) -> [[Stray]] {
    var pages: [[Stray]] = []
    var size: Int = ResourceLimits.pageBytes
    for stray in strays {
      // This allows for the folder flag and the path's length.
      let fields: Int = 4
      let length: Int = stray.path.bytes.count + fields
      if size + length > ResourceLimits.pageBytes {
        pages.append([])
        size = 0
      }
      pages[pages.count - 1].append(stray)
      size += length
    }
    return pages
  }

  init(from reader: inout ByteReader) throws(WireError) {
    isFolder = try reader.byte() != 0
    path = try RelativePath(try reader.blob(atMost: ResourceLimits.pageBytes))
  }

  func write(to writer: inout ByteWriter) {
    writer.byte(isFolder ? 1 : 0)
    writer.blob(path.bytes)
  }
}
