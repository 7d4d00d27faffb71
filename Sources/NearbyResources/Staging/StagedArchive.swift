import NearbyPlatform
import NearbyWire

/// An archive that arrives in one piece and then becomes a folder of the inbox, as a wormhole client's ZIP
/// does. The caller appends the archive's bytes, reads them back, and supplies the entries.
///
/// The folder is committed as a whole. Its calls block and must not overlap. Whatever is not committed is
/// deleted when this object is released.
package final class StagedArchive {
  /// Takes the next bytes of the file that is being unpacked.
  package typealias Write = (UnsafeRawBufferPointer) throws -> Void

  private static let archiveName: [UInt8] = Array("archive".utf8)

  package private(set) var size: Int64 = 0
  private let series: FileSeries
  private let area: StagingArea
  /// The archive, or nil once it has been deleted.
  private var archive: File?

  /// `series` must have reserved space for both the archive and its content.
  package init(in series: FileSeries) throws {
    self.series = series
    area = try reportingStorageErrors {
      try series.inbox.makeStagingArea(named: StagingArea.Kind.scrap.newName())
    }
    archive = try reportingStorageErrors { try area.folder.createFile(Self.archiveName, permissions: 0o600) }
  }

  deinit {
    // NFS and SMB cannot remove a file that is open.
    archive = nil
    area.removeLeftovers()
  }

  package func append(_ bytes: UnsafeRawBufferPointer) throws {
    try reportingStorageErrors {
      try series.space.use(bytes.count, in: area.inbox)
      try archive?.write(bytes, at: size)
    }
    size += Int64(bytes.count)
  }

  /// Reads from `offset` until `buffer` is full or the archive ends, and returns the number of bytes read.
  package func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int64) throws -> Int {
    try reportingStorageErrors { try archive?.read(into: buffer, at: offset) ?? 0 }
  }

  /// Stages the files and folders of `manifest`, and moves them into the inbox. `unpack` is called for each
  /// file's index, and must write exactly the size that the manifest states.
  package func commit(_ manifest: Manifest, options: ReceiveOptions, unpack: (Int, Write) throws -> Void)
    throws -> Arrival
  {
    let tree = StagedTree(manifest, items: [StagedTree.Item(entries: manifest.indices)], in: area)
    tree.findings.withLock { $0.isFromStranger = options.isStranger }
    var cursor = TreeCursor(tree)
    try reportingStorageErrors(tree.makeFolders)
    for index in manifest.indices where manifest[index].kind == .file {
      try Task.checkCancellation()
      var writer: FileWriter = try reportingStorageErrors { try tree.createFile(index, using: &cursor) }
      try unpack(index) { bytes in
        try reportingStorageErrors {
          try series.space.use(bytes.count, in: area.inbox)
          try writer.write(bytes, at: writer.size)
        }
      }
      try reportingStorageErrors {
        try tree.restrict(writer.file, as: index, isNew: true)
        try tree.finishFile(writer.file, as: index, using: &cursor)
      }
    }
    return try reportingStorageErrors {
      // The archive goes first, so that the commit does not flush it.
      archive = nil
      try area.folder.remove(Self.archiveName)
      tree.noteAlteredNames()
      return try Commit(inbox: series.inbox, options: options, memory: series.memory).run(
        whole: tree, bytes: manifest.totalBytes)
    }
  }
}
