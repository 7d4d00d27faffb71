import NearbyPlatform
import NearbyResources

extension Directory {
  /// A callback that receives an item's original name and the name that the item got at its destination.
  typealias Placed = @Sendable (_ name: [UInt8], _ newName: [UInt8]) -> Void

  /// Moves items out of this folder, and checks each against its snapshot. A result of false means that the
  /// item had gone, or had changed or got a writer and was moved back.
  ///
  /// `placed` is called with each new name before the check. The work ignores cancellation, because an
  /// interrupted check would move a delivered item back.
  func move(_ items: [ItemSnapshot], to destination: Directory, placed: Placed? = nil) async
    -> [Result<Bool, SystemError>]
  {
    await Task {
      await onBlockingThreads {
        items.map { item in
          Result { () throws(SystemError) in try move(item, to: destination, placed: placed) }
        }
      }
    }.value
  }

  /// Moves an item without overwriting anything. Returns the name that the item got, or nil if it does not
  /// exist.
  ///
  /// `mayLink` allows a hard link and an unlink on file systems that have no exclusive rename. That is safe
  /// only if no other process writes to `name`, since the unlink would delete whatever had taken the name
  /// meanwhile.
  @discardableResult
  func move(_ name: [UInt8], to destination: Directory, as newName: [UInt8]? = nil, mayLink: Bool)
    throws(SystemError) -> [UInt8]?
  {
    guard let item = try status(of: name) else { return nil }
    return try Move(item: item, name: name, source: self, destination: destination)
      .performKeepingBoth(as: newName ?? name, mayLink: mayLink)
  }

  /// Moves one item, and moves it back if it no longer matches its snapshot. Returns whether the item is gone
  /// from this folder for good. The check follows the move, because until then a new writer can still open
  /// the item.
  private func move(_ item: ItemSnapshot, to destination: Directory, placed: Placed?) throws(SystemError)
    -> Bool
  {
    let name: [UInt8] = item.name
    var status: FileStatus? = item.fileStatus
    if status == nil { status = try self.status(of: name) }
    guard let status else { return false }
    let newName: [UInt8]
    do {
      newName = try Move(item: status, name: name, source: self, destination: destination)
        .performKeepingBoth(as: name, mayLink: false)
    } catch {
      guard try self.status(of: name) == nil else { throw error }
      return false
    }
    placed?(name, newName)
    if (try? item.isIntact(as: newName, in: destination)) == true { return true }
    // If the item was deleted from the destination at once, nothing is left to send again, so it counts as
    // moved.
    return try destination.move(newName, to: self, as: name, mayLink: true) == nil
  }
}

extension ArchiveResult {
  init(_ move: Result<Bool, SystemError>) {
    switch move {
    case .success(let hasMoved): self = hasMoved ? .moved : .changed
    case .failure(let error): self = .failed("\(error)")
    }
  }
}
