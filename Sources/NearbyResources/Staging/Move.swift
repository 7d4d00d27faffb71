import NearbyPlatform
import NearbyWire

/// One item on its way from one folder to another on the same file system.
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

  func perform(as newName: [UInt8], replacing: Bool, mayLink: Bool = true) throws(SystemError) {
    guard item.kind == .directory, item.permissions & 0o200 == 0 else {
      return try source.rename(name, to: newName, in: destination, replacing: replacing, mayLink: mayLink)
    }
    // Moving a folder rewrites its `..`, which takes write permission.
    let folder: Directory = try source.openDirectory(name)
    try folder.setPermissions(item.permissions | 0o200)
    defer { try? folder.setPermissions(item.permissions) }
    try source.rename(name, to: newName, in: destination, replacing: replacing)
  }

  /// Moves the item under `newName`, or a numbered variant if that is taken. Returns the name it got.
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

  /// Whether the destination's item has the same bytes. If so it is flushed, since it will stand for this one.
  func isIdentical(to otherName: [UInt8], _ other: FileStatus) throws(SystemError) -> Bool {
    if item.kind == .directory { return other.kind == .directory ? try hasSameEntries(as: otherName) : false }
    guard other.kind == item.kind, other.size == item.size else { return false }
    if item.kind == .link {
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
  /// Lends a read-only folder the owner's write permission.
  func whileWritable(_ status: FileStatus, _ body: () throws -> Void) throws {
    guard status.permissions & 0o200 == 0 else { return try body() }
    try setPermissions(status.permissions | 0o200)
    defer { try? setPermissions(status.permissions) }
    try body()
  }
}
