import NearbyPlatform
import NearbyWire

/// Files that another protocol brings one at a time, and that belong together: they share a promise of space,
/// and a folder that had to take another name takes it for all of them. Its calls block.
package final class FileSeries: Sendable {
  let inbox: Inbox
  let space: SpacePromise
  let folderNames: Locked<[[UInt8]: [UInt8]]> = Locked([:])

  /// Throws `.noSpace` unless `bytes` more fit in the inbox. `name` is for that message.
  package init(bytes: Int64, name: String, into inbox: Inbox) throws {
    self.inbox = inbox
    space = SpacePromise(in: inbox.promises)
    guard bytes > 0 else { return }
    try reportingStorageErrors { try space.cover(bytes, in: try inbox.openFolder(), name: name) }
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
