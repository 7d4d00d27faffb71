import Nearby
import NearbyPlatform
import NearbyWire

/// One file that arrives by another protocol, on its way through the same staging and delivery.
///
/// Its calls block and must not overlap. Unless it is committed, it leaves nothing behind.
package final class StagedFile {
  package private(set) var size: Int64 = 0
  private let area: StagingArea
  private let manifest: Manifest
  private let tree: StagedTree
  private var writer: FileWriter
  private var isOver: Bool = false

  init(at path: RelativePath, modified: FileTime?, in area: StagingArea) throws {
    var manifest: Manifest = Manifest()
    for (depth, name) in path.components.enumerated() {
      let isFile: Bool = depth == path.components.count - 1
      let time: FileTime = (isFile ? modified : nil) ?? .now
      try manifest.append(
        depth: depth, name: name,
        Manifest.Attributes(
          kind: isFile ? .file : .folder, permissions: isFile ? 0o666 : 0o777, seconds: time.seconds,
          nanoseconds: time.nanoseconds))
    }
    self.area = area
    self.manifest = manifest
    tree = StagedTree(manifest, in: area.folder)
    var cursor: TreeCursor = TreeCursor(tree)
    do {
      try tree.makeFolders()
      writer = try tree.createFile(manifest.count - 1, using: &cursor)
    } catch {
      area.removeLeftovers()
      throw error
    }
  }

  deinit { discard() }

  package func append(_ bytes: UnsafeRawBufferPointer) throws {
    try reportingStorageErrors { try writer.write(bytes, at: size) }
    size += Int64(bytes.count)
  }

  /// Returns once the file is flushed and visible in the inbox.
  package func commit(onConflict: ReceiveOptions.Conflict) throws -> Arrival {
    guard !isOver else { throw NearbyError(.invalidArgument, "this file was already stored or discarded") }
    defer { discard() }
    return try reportingStorageErrors {
      try tree.seal(writer.file, as: manifest.count - 1)
      try area.flush(entryCount: manifest.count)
      var report: DeliveryReport = DeliveryReport()
      tree.noteAlteredNames(in: &report)
      var delivery: Commit = try Commit(
        from: area, options: ReceiveOptions(onConflict: onConflict), report: report)
      let paths: [LocalPath] = try delivery.deliver(manifest, isRecovering: false)
      return Arrival(paths: paths, bytes: size, report: delivery.report)
    }
  }

  package func discard() {
    if !isOver { area.removeLeftovers() }
    isOver = true
  }
}
