import NearbyResources

/// A scanned file, or a ZIP archive of scanned entries, for a wormhole client. It is read once, from front to
/// back. Its calls block, and must come from one thread at a time.
package struct SourceContent {
  private let download: any Download

  package init(file index: Int, of source: SourceTree) throws { download = try SourceFile(index, of: source) }

  /// `omittedBytes` are left out at the start of each member's path.
  package init(archiving indices: [Int], of source: SourceTree, omittedBytes: Int) {
    download = ZipStream(indices, of: source, omittedBytes: omittedBytes)
  }

  package var length: Int64 { download.length }

  /// Reads the next bytes, and returns their count. `buffer` must not be longer than what remains.
  package func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    try download.read(into: buffer)
  }
}
