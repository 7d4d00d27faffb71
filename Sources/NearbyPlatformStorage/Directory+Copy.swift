import Glibc
import NearbyPlatform

/// The error for a symlink, name or file size that the destination's file system cannot store. Retrying the
/// copy cannot succeed.
package struct UnstorableItem: Error {
  package let name: [UInt8]
  package let cause: SystemError
}

extension Directory {
  /// Copies a file or a whole folder with its times and modes, and flushes the copy. FIFOs, sockets and
  /// devices are skipped, and long runs of zeros become holes.
  package func copyTree(_ name: [UInt8], to newName: [UInt8], in destination: Directory) throws {
    var copy = TreeCopy(sources: FolderTrail(from: self), copies: FolderTrail(from: destination))
    try copy.add(name, as: newName, at: 0)
  }
}

/// The state of one `copyTree` call, which walks the source tree and the copied tree in step.
private struct TreeCopy {
  var sources: FolderTrail
  var copies: FolderTrail

  mutating func add(_ name: [UInt8], as newName: [UInt8], at depth: Int) throws {
    guard let status = try copyEntry(name, as: newName, at: depth), status.kind == .directory else { return }
    let children: [[UInt8]] = try sources.enter(name, at: depth + 1).names()
    try copies.enter(newName, at: depth + 1)
    for child in children { try add(child, as: child, at: depth + 1) }
    try copies.folder(at: depth + 1).finishCopy(of: status)
  }

  /// Copies one file or symlink, or creates one folder without its contents. Returns the original's status,
  /// or nil if the original is missing.
  private mutating func copyEntry(_ name: [UInt8], as newName: [UInt8], at depth: Int) throws -> FileStatus? {
    try Task.checkCancellation()
    let source: Directory = try sources.folder(at: depth)
    let destination: Directory = try copies.folder(at: depth)
    guard let status = try source.status(of: name) else { return nil }
    // These errors mean that the entry cannot be stored. exfat-fuse reports a forbidden name as ENOENT. EPERM
    // counts only for a symlink, because sshfs reports every failure of its server as EPERM.
    func creating<Result>(_ create: () throws -> Result) throws -> Result {
      do {
        return try create()
      } catch let error as SystemError
        where error.isForbiddenName || error.isAlreadyThere || error.isAbsent
        || (status.kind == .symlink && error.isUnsupported)
      {
        throw UnstorableItem(name: name, cause: error)
      }
    }
    switch status.kind {
    case .special:
      break
    case .symlink:
      let target: [UInt8] = try source.symlinkTarget(of: name)
      try creating { try destination.makeSymlink(newName, to: target) }
      try destination.setModified(status.modified, of: newName)
    case .file:
      let file: File = try creating { try destination.createFile(newName, permissions: 0o600) }
      do {
        try source.openFile(name).copy(to: file)
      } catch let error as SystemError where error.code == EFBIG {
        throw UnstorableItem(name: name, cause: error)
      }
      try file.finishCopy(of: status)
      try file.close()
    case .directory:
      try creating { try destination.makeDirectory(newName, permissions: 0o700) }
    }
    return status
  }
}

extension OpenItem {
  /// Gives this copy the mode and modification time of `original`, and flushes it.
  fileprivate func finishCopy(of original: FileStatus) throws {
    try setPermissions(original.permissions)
    try setModified(original.modified)
    try flush()
  }
}

extension File {
  fileprivate func copy(to destination: File) throws {
    let buffer = Buffer(capacity: Buffer.pooledCapacity)
    var offset: Int64 = 0
    repeat {
      try Task.checkCancellation()
      buffer.count = try buffer.withStorage { try read(into: $0, at: offset) }
      try buffer.withBytes { if !isAllZeros($0) { try destination.write($0, at: offset) } }
      offset += Int64(buffer.count)
    } while buffer.count > 0
    // Blocks of zeros were not written, so a file that ends with zeros would otherwise be too short.
    try destination.resize(to: offset)
  }
}
