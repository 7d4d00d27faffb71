import NearbyResources
import Platform

/// Moves delivered items out of the outbox. Nothing in Sent is overwritten. Its calls block.
struct SentFolder: Sendable {
  /// When Sent is on another disk: where an item is checked one last time after it was copied…
  static let leavingName: [UInt8] = Array(".ferry-leaving".utf8)
  /// …and where it is then deleted.
  static let copiedName: [UInt8] = Array(".ferry-copied".utf8)
  private static let copyPrefix: String = ".ferry-copy-"

  let path: LocalPath

  /// Returns false, with the item back in the outbox, if it is no longer exactly what was delivered.
  func retire(_ item: OutboxPath, from source: Directory, delivered: SourceTree) throws -> Bool {
    guard let before = try? SourceTree(item, in: source), before.fingerprint == delivered.fingerprint,
      try before.writers().0 != .some
    else { return false }
    let sent: Directory = try Directory(creating: path)
    do {
      return try move(item, from: source, to: sent, delivered: delivered) != nil
    } catch let error as SystemError {
      guard error.isAcrossFileSystems else { throw error }
      return try copyAndRemove(item, from: source, to: sent, delivered: delivered)
    }
  }

  /// Undoes what a crash interrupted. An item that was leaving goes back, to be confirmed and moved again.
  func recover(_ source: Directory) throws {
    try source.removeTree(Self.copiedName)
    guard try source.status(of: Self.leavingName) != nil else { return }
    let leaving: Directory = try source.openDirectory(Self.leavingName)
    for name in try leaving.names() { try leaving.move(name, to: source, as: name) }
    try source.removeEmptyDirectory(Self.leavingName)
  }

  /// A writer may slip in between any check and the move, so the check is made again afterwards, where
  /// no writer can newly find the item. Returns its new name.
  private func move(
    _ item: OutboxPath, from source: Directory, to destination: Directory, delivered: SourceTree
  ) throws
    -> [UInt8]?
  {
    guard let name = try source.move(item.name, to: destination, as: item.name) else { return nil }
    // Writers are sought first: one that is gone by then has left its mark for the second scan.
    if let first = try? SourceTree(item, in: destination, as: name), (try? first.writers().0) != .some(.some),
      let second = try? SourceTree(item, in: destination, as: name), second.isUnchanged(since: delivered)
    {
      return name
    }
    // Someone who empties Sent at once leaves nothing to take back, and nothing to send again.
    return try destination.move(name, to: source, as: item.name) == nil ? name : nil
  }

  private func copyAndRemove(
    _ item: OutboxPath, from source: Directory, to sent: Directory, delivered: SourceTree
  )
    throws -> Bool
  {
    let copy: [UInt8] = Array((Self.copyPrefix + item.resourceID(in: source.path).description).utf8)
    try sent.removeTree(copy)
    defer { try? sent.removeTree(copy) }
    try source.copyTree(item.name, to: copy, in: sent)
    return try Self.acrossDisks.withLock { _ in
      try source.makeDirectoryIfAbsent(Self.leavingName, permissions: 0o700)
      defer { try? recover(source) }
      guard
        try move(item, from: source, to: try source.openDirectory(Self.leavingName), delivered: delivered)
          != nil
      else { return false }
      try sent.move(copy, to: sent, as: item.name)
      try sent.flush()
      try source.rename(Self.leavingName, to: Self.copiedName, in: source)
      return true
    }
  }

  /// The two holding folders serve one item at a time.
  private static let acrossDisks: Locked<Void> = Locked(())
}

extension Directory {
  /// Returns the name that the item got, or nil if there is no such item.
  @discardableResult
  fileprivate func move(_ name: [UInt8], to destination: Directory, as newName: [UInt8]) throws -> [UInt8]? {
    guard let item = try status(of: name) else { return nil }
    return try Move(item: item, name: name, source: self, destination: destination).performKeepingBoth(
      as: newName)
  }
}
