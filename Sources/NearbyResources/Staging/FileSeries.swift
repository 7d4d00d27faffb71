import NearbyPlatform
import NearbyWire

/// Files that another protocol brings one at a time, and that belong together: they share a promise of space,
/// a folder that had to take another name takes it for all of them, and so does a stem. Its calls block.
package final class FileSeries: Sendable {
  let inbox: Inbox
  let space: SpacePromise
  let memory = Locked<Placement.Memory>(Placement.Memory())

  /// Throws `.noSpace` unless `bytes` more fit in the inbox. `name` is for that message.
  package init(bytes: Int64, name: String, into inbox: Inbox) throws {
    self.inbox = inbox
    space = SpacePromise(in: inbox.promises)
    guard bytes > 0 else { return }
    try reportingStorageErrors { try space.cover(bytes, in: try inbox.openFolder(), name: name) }
  }

  /// Names all the files that will come, before the first does.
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

  /// Begins a file. `offeredPath` is what the sender called it, if names in that had to be shortened.
  package func stageFile(at path: RelativePath, offeredAs offeredPath: [UInt8]? = nil, modified: FileTime?)
    throws
    -> StagedFile
  {
    try reportingStorageErrors {
      try StagedFile(at: path, offeredAs: offeredPath, modified: modified, in: self)
    }
  }

  /// Gives back the space of the files that have not come.
  package func end() { space.release() }
}
