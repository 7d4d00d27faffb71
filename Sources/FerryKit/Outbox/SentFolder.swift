import NearbyResources
import NearbyPlatform

/// Moves delivered items out of the outbox. Nothing in Sent is overwritten. Its calls block.
struct SentFolder: Sendable {
  enum Retirement: Sendable {
    case done
    /// The item is still, or again, in the outbox.
    case deferred(String)
  }

  private static let changed: Retirement = .deferred("it changed after it was sent")

  let path: LocalPath
  let warn: @Sendable (String) -> Void

  /// Moves the item only if it is exactly what was delivered, and nothing can still add to it.
  func retire(_ item: OutboxPath, from source: Directory, delivered: SourceTree) throws -> Retirement {
    if delivered.manifest[0].kind == .folder,
      let user = try source.path.resolved().appending(item.name).occupant()
    {
      return .deferred("delivered; it moves to Sent when \(user.name) (process \(user.id)) has left it")
    }
    guard let before = try? SourceTree(item, in: source), before.fingerprint == delivered.fingerprint,
      try before.writers().0 != .some
    else { return Self.changed }
    let sent: Directory = try Directory(creating: path)
    do {
      return try source.move(item, to: sent, ifStill: delivered) ? .done : Self.changed
    } catch let error as SystemError {
      guard error.isAcrossFileSystems else { throw error }
      let crossing: DiskCrossing = DiskCrossing(from: source, to: sent, warn: warn)
      return try crossing.carry(item, ifStill: delivered) ? .done : Self.changed
    }
  }

  /// Finishes or undoes the moves that a crash interrupted.
  func recover(_ source: Directory) throws {
    for crossing in try DiskCrossing.interrupted(from: source, to: try Directory(creating: path), warn: warn)
    {
      try crossing.settle()
    }
  }
}

extension Directory {
  /// A writer may slip in between any check and the move, so the check is made again afterwards, where no
  /// writer can newly find the item. Returns false, with the item back in this folder, if it has changed.
  func move(_ item: OutboxPath, to destination: Directory, ifStill delivered: SourceTree) throws -> Bool {
    guard let name = try move(item.name, to: destination, as: item.name) else { return false }
    // Writers are sought first: one that is gone by then has left its mark for the second scan.
    if let first = try? SourceTree(item, in: destination, as: name), (try? first.writers().0) != .some(.some),
      let second = try? SourceTree(item, in: destination, as: name), second.isUnchanged(since: delivered)
    {
      return true
    }
    // Someone who empties Sent at once leaves nothing to take back, and nothing to send again.
    return try destination.move(name, to: self, as: item.name) == nil
  }

  /// Returns the name that the item got, or nil if there is no such item.
  @discardableResult
  func move(_ name: [UInt8], to destination: Directory, as newName: [UInt8]) throws -> [UInt8]? {
    guard let item = try status(of: name) else { return nil }
    return try Move(item: item, name: name, source: self, destination: destination).performKeepingBoth(
      as: newName)
  }
}
