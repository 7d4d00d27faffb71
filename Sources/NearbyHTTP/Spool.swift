import NearbyPlatform

/// A temporary file, in a folder that only this user can enter. Its calls block.
struct Spool: Sendable {
  private let parent: Directory
  private let folderName: [UInt8] = Array("nearby-\(UInt64.random(in: 0 ... .max))".utf8)
  private let file: File
  private let size = Locked<Int64>(0)

  /// The default is not `/tmp`, which is often in memory.
  init(in folder: LocalPath?) throws {
    let chosen: LocalPath? = ThisProcess.environment["TMPDIR"].flatMap {
      $0.isEmpty ? nil : LocalPath(bytes: $0)
    }
    parent = try Directory(at: folder ?? chosen ?? "/var/tmp")
    try parent.makeDirectory(folderName, permissions: 0o700)
    do {
      file = try parent.openDirectory(folderName).createFile(Array("download".utf8))
    } catch {
      try? parent.removeTree(folderName)
      throw error
    }
  }

  var path: LocalPath { file.path }

  /// Returns the new size.
  func append(_ bytes: UnsafeRawBufferPointer) throws -> Int64 {
    try size.withLock { size in
      try file.write(bytes, at: size)
      size += Int64(bytes.count)
      return size
    }
  }

  func remove() { try? parent.removeTree(folderName) }
}
