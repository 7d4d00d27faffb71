import Nearby
import NearbyPlatform
import NearbyWire

/// One uploaded file of a `FileSeries`. The LocalSend and browser gateways append its bytes and then commit
/// it.
///
/// Its calls block and must not overlap. A file that is not committed leaves nothing behind.
package final class StagedFile {
  package private(set) var size: Int64 = 0
  private let series: FileSeries
  private let tree: StagedTree
  /// The file's index in the tree's manifest, in which its parent folders come first.
  private let index: Int
  /// The writer of the staged file, or nil once the file is committed or discarded.
  private var writer: FileWriter?

  init(at path: RelativePath, offeredAs offeredPath: [UInt8]?, modified: FileTime?, in series: FileSeries)
    throws
  {
    var manifest = Manifest()
    for (depth, name) in path.components.enumerated() {
      let isFile: Bool = depth == path.components.count - 1
      let time: FileTime = (isFile ? modified : nil) ?? .now
      try manifest.append(
        depth: depth, name: name,
        Manifest.Attributes(
          kind: isFile ? .file : .folder, permissions: isFile ? 0o666 : 0o777, seconds: time.seconds,
          nanoseconds: time.nanoseconds))
    }
    self.series = series
    index = manifest.count - 1
    let area: StagingArea = try series.inbox.makeStagingArea(named: StagingArea.Kind.scrap.newName())
    tree = StagedTree(manifest, items: [StagedTree.Item(entries: manifest.indices)], in: area, isStream: true)
    let offered: [ArraySlice<UInt8>] = LocalPath(bytes: offeredPath ?? []).components
    for (depth, name) in zip(offered.indices, path.components) where !offered[depth].elementsEqual(name) {
      tree.note(on: depth) { $0.noteRenamed(Array(offered[...depth].joined(separator: "/".utf8)), to: name) }
    }
    var cursor = TreeCursor(tree)
    do {
      try tree.makeFolders()
      writer = try tree.createFile(index, using: &cursor)
    } catch {
      area.removeLeftovers()
      throw error
    }
  }

  deinit { discard() }

  package func append(_ bytes: UnsafeRawBufferPointer) throws {
    try reportingStorageErrors {
      try series.space.use(bytes.count, in: tree.area.inbox)
      try writer?.write(bytes, at: size)
    }
    size += Int64(bytes.count)
  }

  /// Moves the file into the inbox, and returns once it is flushed and visible there. It is discarded instead
  /// if the inbox has an identical copy or `options` say to skip it. Throws if it was already committed or
  /// discarded.
  package func commit(options: ReceiveOptions) throws -> Arrival {
    guard let writer else { throw NearbyError(.invalidArgument, "this file was already stored or discarded") }
    defer { discard() }
    return try reportingStorageErrors {
      try writer.file.setModified(tree.manifest[index].modified)
      try tree.finishFile(stream: writer, as: index)
      tree.noteAlteredNames()
      return try Commit(inbox: series.inbox, options: options, memory: series.memory).run(
        whole: tree, bytes: size)
    }
  }

  package func discard() {
    guard writer != nil else { return }
    // NFS and SMB cannot remove a file that is open.
    writer = nil
    tree.area.removeLeftovers()
  }
}
