import Glibc

/// Reads and creates small secret files, such as the PEM file of `Credentials`. Such a file is written once
/// and never replaced. Calls block.
package enum KeyFile {
  private static let sizeLimit: Int = 256 << 10

  /// Returns the file's contents, or nil if there is no such file.
  package static func read(at path: LocalPath) throws(SystemError) -> [UInt8]? {
    let file: Descriptor
    do {
      file = try open(path, flags: O_RDONLY | O_NONBLOCK)
    } catch  where error.code == ENOENT {
      return nil
    } catch {
      throw error
    }
    var contents: [UInt8] = []
    var block = [UInt8](repeating: 0, count: 4096)
    while contents.count <= sizeLimit {
      let count: Int = try systemCall("read \(path)") {
        file.withNumber { Glibc.read($0, &block, block.count) }
      }
      if count == 0 { return contents }
      contents += block[..<count]
    }
    throw SystemError(EFBIG, "read \(path)")
  }

  /// Creates the file atomically, flushed to disk and readable only by its owner. If another process has
  /// already created the file, the existing file is kept.
  package static func create(at path: LocalPath, contents: [UInt8]) throws(SystemError) {
    try makeFolder(path.parent)
    let temporary: LocalPath = path.parent.appending(".key-\(UInt64.random(in: 0 ... .max))")
    let file: Descriptor = try open(temporary, flags: O_WRONLY | O_CREAT | O_EXCL, shownAs: path)
    defer { _ = withCName(temporary.bytes) { unlink($0) } }
    var rest: ArraySlice<UInt8> = contents[...]
    while !rest.isEmpty {
      rest.removeFirst(
        try systemCall("write \(path)") { file.withNumber { write($0, Array(rest), rest.count) } })
    }
    try systemCall("flush \(path)") { file.withNumber(fsync) }
    if call(link, from: temporary, to: path) != 0, errno != EEXIST {
      // Some file systems have no hard links. A rename is equally safe against crashes, but it can replace a
      // file that another process has just created.
      try systemCall("create \(path)") { call(rename, from: temporary, to: path) }
    }
    let folder: Descriptor = try open(path.parent, flags: O_RDONLY | O_DIRECTORY)
    try systemCall("flush \(path.parent)") { folder.withNumber(fsync) }
  }

  private static func makeFolder(_ path: LocalPath) throws(SystemError) {
    if withCName(path.bytes, { access($0, F_OK) }) == 0 { return }
    if path.parent != path { try makeFolder(path.parent) }
    if withCName(path.bytes, { mkdir($0, 0o700) }) != 0, errno != EEXIST {
      throw SystemError(errno, "create \(path)")
    }
  }

  /// Opens `path`. An error names `shown` instead, if given, so that the user never sees a temporary name.
  private static func open(_ path: LocalPath, flags: Int32, shownAs shown: LocalPath? = nil)
    throws(SystemError) -> Descriptor
  {
    Descriptor(
      owning: try systemCall("open \(shown ?? path)") {
        withCName(path.bytes) { Glibc.open($0, flags | O_CLOEXEC, 0o600) }
      })
  }

  /// Makes a system call that takes two paths.
  private static func call(
    _ function: (UnsafePointer<CChar>, UnsafePointer<CChar>) -> Int32, from old: LocalPath, to new: LocalPath
  ) -> Int32 {
    withCName(old.bytes) { old in withCName(new.bytes) { new in function(old, new) } }
  }
}
