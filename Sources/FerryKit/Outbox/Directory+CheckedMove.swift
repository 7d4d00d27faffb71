import NearbyPlatform
import NearbyResources

extension Directory {
  /// Moves items of this folder. For each, false if it is no longer what its tree says, and so is still here.
  ///
  /// Cancellation does not reach it: a check that was cut short would bring a delivered item back.
  func move(_ trees: [SourceTree], to destination: Directory) async -> [Result<Bool, SystemError>] {
    await Task {
      await onBlockingThreads {
        trees.map { tree in Result { () throws(SystemError) in try move(tree, to: destination) } }
      }
    }.value
  }

  /// Returns the name that the item got, or nil if there is no such item.
  ///
  /// Where a file system has no exclusive rename, a link and an unlink stand in for it. That suits only a name
  /// that nobody else writes to, since the unlink would destroy whatever had taken the name meanwhile.
  @discardableResult
  func move(_ name: [UInt8], to destination: Directory, as newName: [UInt8]? = nil, mayLink: Bool)
    throws(SystemError) -> [UInt8]?
  {
    guard let item = try status(of: name) else { return nil }
    return try Move(item: item, name: name, source: self, destination: destination)
      .performKeepingBoth(as: newName ?? name, mayLink: mayLink)
  }

  /// Scans an item of this folder, which may have had another name before.
  func scan(_ name: [UInt8], as formerName: [UInt8]? = nil) throws -> SourceTree {
    try SourceTree(scanning: [
      SourceRoot(path: path.appending(name), name: formerName ?? name, followsLink: false)
    ])
  }

  /// A writer may slip in between any check and the move, so the check is made again afterwards, where no
  /// writer can newly find the item.
  private func move(_ tree: SourceTree, to destination: Directory) throws(SystemError) -> Bool {
    let name: [UInt8] = tree.manifest.name(of: 0)
    guard let newName = try move(name, to: destination, mayLink: false) else { return false }
    // Writers are sought first: one that is gone by then has left its mark for the second scan.
    let isFree: Bool? =
      tree.manifest[0].kind == .file
      ? (try? destination.openFile(newName)).map { $0.writers != .some }
      : try? destination.scan(newName).isFreeOfWriters
    if isFree == true, (try? destination.scan(newName, as: name))?.isUnchanged(since: tree) == true {
      return true
    }
    // Someone who empties Sent at once leaves nothing to take back, and nothing to send again.
    return try destination.move(newName, to: self, as: name, mayLink: true) == nil
  }
}

extension Retirement {
  init(_ move: Result<Bool, SystemError>) {
    switch move {
    case .success(let hasMoved): self = hasMoved ? .moved : .changed
    case .failure(let error): self = .failed("\(error)")
    }
  }
}
