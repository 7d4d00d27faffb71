import NearbyPlatform
import NearbyWire

/// A planned move of one file, folder or symlink between two folders on the same file system.
///
/// Commits use it to place staged entries and to fill `Replaced`, and the outbox uses it to archive items.
/// Its calls block.
package struct Move {
  let item: FileStatus
  let name: [UInt8]
  let source: Directory
  let destination: Directory

  package init(item: FileStatus, name: [UInt8], source: Directory, destination: Directory) {
    self.item = item
    self.name = name
    self.source = source
    self.destination = destination
  }

  /// Renames the item to `newName` in the destination. Unless `replacing` is true, it throws if that name is
  /// taken. If `mayLink` is true, a file system that cannot rename without replacing may use a hard link
  /// instead.
  func perform(as newName: [UInt8], replacing: Bool, mayLink: Bool = true) throws(SystemError) {
    guard item.kind == .directory, item.permissions & 0o200 == 0 else {
      try source.rename(name, to: newName, in: destination, replacing: replacing, mayLink: mayLink)
      return
    }
    // Moving a folder rewrites its `..` entry, which needs write permission on the folder.
    let folder: Directory = try source.openDirectory(name)
    try folder.setPermissions(item.permissions | 0o200)
    defer { try? folder.setPermissions(item.permissions) }
    try source.rename(name, to: newName, in: destination, replacing: replacing)
  }

  /// Moves the item to `newName`, to a numbered variant if that name is taken, or to a simplified one if the
  /// file system forbids it. Returns the name that the item got.
  package func performKeepingBoth(as newName: [UInt8], mayLink: Bool = true) throws(SystemError) -> [UInt8] {
    var names = NameCandidates(newName, isFolder: item.kind == .directory)
    while true {
      do {
        try perform(as: names.current, replacing: false, mayLink: mayLink)
        return names.current
      } catch {
        try names.advance(after: error, in: destination)
      }
    }
  }

  /// Returns whether the destination's entry `otherName` has the same contents as the item. If so, that entry
  /// is flushed, because it will count as the delivered copy. An unreadable entry counts as different.
  func isIdentical(to otherName: [UInt8], _ other: FileStatus) throws(SystemError) -> Bool {
    if item.kind == .directory { return other.kind == .directory ? try hasSameEntries(as: otherName) : false }
    guard other.kind == item.kind, other.size == item.size else { return false }
    if item.kind == .symlink {
      return try source.symlinkTarget(of: name) == destination.symlinkTarget(of: otherName)
    }
    guard try destination.isReadable(otherName) else { return false }
    let theirs: File = try destination.openFile(otherName)
    guard try source.openFile(name).hasSameBytes(as: theirs, size: item.size) else { return false }
    try theirs.flush()
    return true
  }

  private func hasSameEntries(as otherName: [UInt8]) throws(SystemError) -> Bool {
    guard try destination.isReadable(otherName) else { return false }
    let mine: Directory = try source.openDirectory(name)
    let theirs: Directory = try destination.openDirectory(otherName)
    let names: [[UInt8]] = try mine.names()
    guard try theirs.names() == names else { return false }
    for child in names {
      guard let status = try mine.status(of: child), let other = try theirs.status(of: child),
        try Move(item: status, name: child, source: mine, destination: theirs).isIdentical(to: child, other)
      else { return false }
    }
    try theirs.flush()
    return true
  }
}

extension Directory {
  /// Runs `body` with the owner's write permission temporarily added to this folder, if `status` shows that
  /// the folder lacks it.
  func whileWritable(_ status: FileStatus, _ body: () throws -> Void) throws {
    guard status.permissions & 0o200 == 0 else {
      try body()
      return
    }
    try setPermissions(status.permissions | 0o200)
    defer { try? setPermissions(status.permissions) }
    try body()
  }
}
