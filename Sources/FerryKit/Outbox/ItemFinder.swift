import NearbyPlatform

/// Opens the folders that hold outbox items and queued sends.
///
/// The watcher, `Inspector` and `SentFolder` each use a finder for one batch of items. The finder caches the
/// last `@NAME` folder that it opened, so it must not be kept for longer. All methods block.
struct ItemFinder {
  /// The outbox, or nil while its disk is not mounted. A finder of queued sends needs none.
  let outbox: OutboxFolder?
  private var last: (name: [UInt8], folder: Directory)?

  init(_ outbox: OutboxFolder?) { self.outbox = outbox }

  /// Returns the folder that holds an item, or nil if the folder does not exist. Other errors are thrown, so
  /// that a failing disk is not mistaken for a deleted item.
  mutating func folder(holding item: OutboxPath) throws(SystemError) -> Directory? {
    do {
      if let source = item.queued?.source { return try Directory(traversing: source.parent) }
      guard let name = item.folder, let root = outbox?.root else { return outbox?.root }
      if last?.name != name { last = (name, try root.openDirectory(name)) }
      return last?.folder
    } catch {
      guard error.isMissing else { throw error }
      return nil
    }
  }

  mutating func status(of item: OutboxPath) throws(SystemError) -> FileStatus? {
    try folder(holding: item)?.status(of: item.localName)
  }
}
