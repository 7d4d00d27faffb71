import NearbyPlatform

/// Opens the folders that hold a run of items, each once. Its calls block.
struct ItemFinder {
  /// Nil while the outbox's disk is gone.
  let outbox: OutboxFolder?
  private var last: (name: [UInt8], folder: Directory)?

  init(_ outbox: OutboxFolder?) { self.outbox = outbox }

  /// Nil if that folder has gone. A disk that fails to answer is an error, and no reason to forget an item.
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
