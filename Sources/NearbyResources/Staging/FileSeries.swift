import NearbyPlatform
import NearbyWire

/// A set of related files that LocalSend or a browser uploads one at a time. Its calls block.
///
/// The files share one reservation of disk space. If their folder gets a numbered name, all of them go into
/// that folder, and files with the same stem get the same number.
package final class FileSeries: Sendable {
  let inbox: Inbox
  let space: SpacePromise
  let memory = Locked<Placement.Memory>(Placement.Memory())

  /// Reserves `bytes` of space in the inbox, or throws `.noSpace`. `name` identifies the upload in the error
  /// message.
  package init(bytes: Int64, name: String, into inbox: Inbox) throws {
    self.inbox = inbox
    space = SpacePromise(in: inbox.promises)
    guard bytes > 0 else { return }
    try reportingStorageErrors { try space.cover(bytes, in: try inbox.openFolder(), name: name) }
  }

  /// Declares all files of the series, so that files with the same stem can get the same number. Call it
  /// before staging the first file.
  package func expect(_ files: [(path: RelativePath, size: Int64, modified: FileTime?)]) {
    let folders = Dictionary(grouping: files) {
      Array($0.path.components.dropLast().joined(separator: "/".utf8))
    }
    memory.withLock { memory in
      memory.stems = folders.mapValues { files in
        Stems(
          files.map {
            Stems.Member(name: $0.path.components.last ?? [], size: $0.size, modified: $0.modified)
          })
      }
    }
  }

  /// Starts staging one file of the series. `offeredPath` is the sender's original path, if its names had to
  /// be shortened to make `path`.
  package func stageFile(at path: RelativePath, offeredAs offeredPath: [UInt8]? = nil, modified: FileTime?)
    throws
    -> StagedFile
  {
    try reportingStorageErrors {
      try StagedFile(at: path, offeredAs: offeredPath, modified: modified, in: self)
    }
  }

  /// Releases the disk space that is still reserved for files that have not arrived.
  package func end() { space.release() }
}
