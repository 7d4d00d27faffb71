import Glibc

/// A small secret file that is written once and never replaced.
package enum KeyFile {
  private static let sizeLimit: Int = 256 << 10

  /// The file's contents, or nil if there is no such file.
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

  /// Makes the file appear whole and flushed, for its owner only. If another process got there first,
  /// that one's file stays.
  package static func create(at path: LocalPath, contents: [UInt8]) throws(SystemError) {
    try makeFolder(path.parent)
    let draft: LocalPath = path.parent.appending(".key-\(UInt64.random(in: 0 ... .max))")
    let file: Descriptor = try open(draft, flags: O_WRONLY | O_CREAT | O_EXCL, shownAs: path)
    defer { unlink(terminated(draft)) }
    var rest: ArraySlice<UInt8> = contents[...]
    while !rest.isEmpty {
      rest.removeFirst(
        try systemCall("write \(path)") { file.withNumber { write($0, Array(rest), rest.count) } })
    }
    try systemCall("flush \(path)") { file.withNumber(fsync) }
    if link(terminated(draft), terminated(path)) != 0, errno != EEXIST {
      // Some file systems have no hard links; a rename is as safe against crashes, if not against races.
      try systemCall("create \(path)") { rename(terminated(draft), terminated(path)) }
    }
    let folder: Descriptor = try open(path.parent, flags: O_RDONLY | O_DIRECTORY)
    try systemCall("flush \(path.parent)") { folder.withNumber(fsync) }
  }

  private static func makeFolder(_ path: LocalPath) throws(SystemError) {
    if access(terminated(path), F_OK) == 0 { return }
    if path.parent != path { try makeFolder(path.parent) }
    if mkdir(terminated(path), 0o700) != 0, errno != EEXIST { throw SystemError(errno, "create \(path)") }
  }

  private static func open(_ path: LocalPath, flags: Int32, shownAs shown: LocalPath? = nil)
    throws(SystemError) -> Descriptor
  {
    Descriptor(
      owning: try systemCall("open \(shown ?? path)") {
        Glibc.open(terminated(path), flags | O_CLOEXEC, 0o600)
      })
  }

  private static func terminated(_ path: LocalPath) -> [CChar] {
    path.bytes.map { CChar(truncatingIfNeeded: $0) } + [0]
  }
}
