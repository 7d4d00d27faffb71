import NearbyPlatform

/// The temporary file into which `Resource.fetching` downloads, in a new folder that only this user can
/// enter. Its methods block, so they run on the blocking threads.
struct Spool: Sendable {
  private let parent: Directory
  private let folderName: [UInt8] = Array("nearby-\(UInt64.random(in: 0 ... .max))".utf8)
  private let file: File
  private let size = Locked<Int64>(0)

  /// Creates the file under `folder`, or else `$TMPDIR`, or else `/var/tmp`. `/tmp` is avoided because it is
  /// often held in memory.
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

  /// Appends `bytes` to the file, and returns the file's new size.
  func append(_ bytes: UnsafeRawBufferPointer) throws -> Int64 {
    try size.withLock { size in
      try file.write(bytes, at: size)
      size += Int64(bytes.count)
      return size
    }
  }

  func remove() { try? parent.removeTree(folderName) }
}
