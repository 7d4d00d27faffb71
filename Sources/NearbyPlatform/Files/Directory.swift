import CNearbyLinux
import Glibc

/// An open folder. Its methods take one name, work beneath the descriptor and never follow a link.
package struct Directory: OpenItem {
  package let descriptor: Descriptor
  package let observer: (any FileObserver)?
  package let path: LocalPath

  /// Opens a folder that the user named, so links on the way to it are followed.
  package init(at path: LocalPath, observer: (any FileObserver)? = nil) throws(SystemError) {
    let number: Int32 = try systemCall("open the folder \"\(path)\"") {
      withCName(path.bytes) { open($0, O_RDONLY | O_DIRECTORY | O_CLOEXEC) }
    }
    self.init(number, path: path, observer: observer)
  }

  /// Opens a folder only to reach the items in it, which needs no permission to list it.
  package init(traversing path: LocalPath, observer: (any FileObserver)? = nil) throws(SystemError) {
    let number: Int32 = try systemCall("open the folder \"\(path)\"") {
      withCName(path.bytes) { open($0, FERRY_O_PATH | O_DIRECTORY | O_CLOEXEC) }
    }
    self.init(number, path: path, observer: observer)
  }

  /// Opens a folder, first making it and any missing parents durably.
  package init(
    creating path: LocalPath, permissions: UInt16 = 0o777, observer: (any FileObserver)? = nil
  ) throws(SystemError) {
    do {
      try self.init(at: path, observer: observer)
    } catch {
      guard error.code == ENOENT && path.parent != path && !path.name.isEmpty else { throw error }
      let parent = try Directory(creating: path.parent, permissions: permissions)
      if try parent.makeDirectoryIfAbsent(path.name, permissions: permissions) { try parent.flush() }
      try self.init(at: path, observer: observer)
    }
  }

  private init(_ number: Int32, path: LocalPath, observer: (any FileObserver)?) {
    descriptor = Descriptor(owning: number)
    self.path = path
    self.observer = observer
  }

  // MARK: Reading

  /// The names inside, without `.` and `..`, in byte order.
  package func names() throws(SystemError) -> [[UInt8]] {
    let number: Int32 = try perform(.list, "list \"\(path)\"") {
      openat($0, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
    }
    guard let stream = fdopendir(number) else {
      defer { close(number) }
      throw SystemError(errno, "list \"\(path)\"")
    }
    defer { closedir(stream) }
    let nameOffset: Int = MemoryLayout<dirent>.offset(of: \.d_name) ?? 0
    var names: [[UInt8]] = []
    while true {
      errno = 0
      guard let entry = readdir(stream) else { break }
      let start: UnsafePointer<CChar> = (UnsafeRawPointer(entry) + nameOffset).assumingMemoryBound(
        to: CChar.self)
      if strcmp(start, ".") == 0 || strcmp(start, "..") == 0 { continue }
      names.append(Array(UnsafeRawBufferPointer(start: start, count: strlen(start))))
    }
    let code: Int32 = errno
    guard code == 0 else { throw SystemError(code, "list \"\(path)\"") }
    return names.sorted { $0.lexicographicallyPrecedes($1) }
  }

  /// Nil when nothing has that name.
  package func status(of name: [UInt8]) throws(SystemError) -> FileStatus? {
    var status: stat = stat()
    let found: Int32 = try perform(.status, "examine", name) { (number, name) -> Int32 in
      fstatat(number, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? 1 : errno == ENOENT ? 0 : -1
    }
    return found == 1 ? FileStatus(status) : nil
  }

  package func isReadable(_ name: [UInt8]) throws(SystemError) -> Bool {
    do {
      try perform(.status, "examine", name) { faccessat($0, $1, R_OK, 0) }
      return true
    } catch {
      guard error.isDenied else { throw error }
      return false
    }
  }

  package func openDirectory(_ name: [UInt8]) throws(SystemError) -> Directory {
    let number: Int32 = try perform(.open, "open the folder", name) {
      openat($0, $1, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
    }
    return Directory(number, path: path.appending(name), observer: observer)
  }

  /// Never waits, even if the name has become a FIFO.
  package func openFile(_ name: [UInt8], forWriting: Bool = false) throws(SystemError) -> File {
    let flags: Int32 = (forWriting ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
    return file(try perform(.open, "open", name) { openat($0, $1, flags) }, name)
  }

  package func symlinkTarget(of name: [UInt8]) throws(SystemError) -> [UInt8] {
    var target: [CChar] = Array(repeating: 0, count: Int(PATH_MAX))
    let count: Int = try perform(.read, "read the link", name) { readlinkat($0, $1, &target, Int(PATH_MAX)) }
    return target[..<count].map { UInt8(truncatingIfNeeded: $0) }
  }

  // MARK: Writing

  /// Fails with EEXIST if the name is taken. The process's umask applies to `permissions`.
  package func createFile(_ name: [UInt8], permissions: UInt16 = 0o666) throws(SystemError) -> File {
    let number: Int32 = try perform(.create, "create", name) {
      openat($0, $1, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode_t(permissions))
    }
    return file(number, name)
  }

  /// Opens a file for `File.tryLock(byte:)`, first making it if need be.
  package func openLockFile(_ name: [UInt8]) throws(SystemError) -> File {
    let flags: Int32 = O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
    return file(try perform(.open, "open", name) { openat($0, $1, flags, 0o600) }, name)
  }

  package func makeDirectory(_ name: [UInt8], permissions: UInt16 = 0o777) throws(SystemError) {
    try perform(.create, "make the folder", name) { mkdirat($0, $1, mode_t(permissions)) }
  }

  /// Returns whether the folder is new.
  @discardableResult
  package func makeDirectoryIfAbsent(_ name: [UInt8], permissions: UInt16 = 0o777) throws(SystemError) -> Bool
  {
    do {
      try makeDirectory(name, permissions: permissions)
      return true
    } catch {
      guard error.code == EEXIST else { throw error }
      return false
    }
  }

  package func makeSymlink(_ name: [UInt8], to target: [UInt8]) throws(SystemError) {
    try perform(.create, "make the link", name) { number, name in
      withCName(target) { symlinkat($0, number, name) }
    }
  }

  /// Gives a file a second name. Fails with EEXIST if that is taken.
  package func link(_ name: [UInt8], as newName: [UInt8], in destination: Directory) throws(SystemError) {
    try perform(.create, "make a second name for", name) { from, old in
      destination.descriptor.withNumber { to in withCName(newName) { linkat(from, old, to, $0, 0) } }
    }
  }

  package func setModified(_ time: FileTime, of name: [UInt8]) throws(SystemError) {
    try ignoringUnsupported { () throws(SystemError) in
      _ = try perform(.setAttributes, "set the time of", name) {
        utimensat($0, $1, time.asModification, AT_SYMLINK_NOFOLLOW)
      }
    }
  }

  package func setPermissions(_ permissions: UInt16, of name: [UInt8]) throws(SystemError) {
    try ignoringUnsupported { () throws(SystemError) in
      _ = try perform(.setAttributes, "set the mode of", name) { (number, name) -> Int32 in
        let result: Int32 = fchmodat(number, name, mode_t(permissions), AT_SYMLINK_NOFOLLOW)
        // Without /proc the C library cannot honour the flag.
        var status: stat = stat()
        guard result == -1, errno == EOPNOTSUPP, fstatat(number, name, &status, AT_SYMLINK_NOFOLLOW) == 0,
          status.st_mode & S_IFMT != S_IFLNK
        else { return result }
        return fchmodat(number, name, mode_t(permissions), 0)
      }
    }
  }

  /// Moves an item atomically. Unless `replacing`, fails with EEXIST if `newName` is taken.
  ///
  /// Where a file system has no such move, there are two stand-ins. Linking and unlinking never harms what is
  /// in `destination`, but may change the inode, and removes whatever has the old name by then. Unless it
  /// `mayLink`, this looks and then moves, which replaces an item that takes `newName` in between.
  package func rename(
    _ name: [UInt8], to newName: [UInt8], in destination: Directory, replacing: Bool = false,
    mayLink: Bool = true
  ) throws(SystemError) {
    try perform(.rename, "move an item to \"\(destination.path.appending(newName))\"") { from in
      destination.descriptor.withNumber { to in
        withCName(name) { old in
          withCName(newName) { new in
            replacing
              ? renameat(from, old, to, new) : Self.renameExclusively(from, old, to, new, mayLink: mayLink)
          }
        }
      }
    }
  }

  /// Removes a file or link. A missing one is no error.
  package func remove(_ name: [UInt8]) throws(SystemError) {
    do {
      try perform(.remove, "remove", name) { unlinkat($0, $1, 0) }
    } catch {
      guard error.code == ENOENT else { throw error }
      return
    }
  }

  package func removeEmptyDirectory(_ name: [UInt8]) throws(SystemError) {
    try perform(.remove, "remove", name) { unlinkat($0, $1, AT_REMOVEDIR) }
  }

  /// Removes an item and everything in it, read-only folders too.
  package func removeTree(_ name: [UInt8]) throws(SystemError) {
    var trail = FolderTrail(from: self)
    try trail.removeTree(name, at: 0)
  }

  // MARK: Plumbing

  private func file(_ number: Int32, _ name: [UInt8]) -> File {
    File(descriptor: Descriptor(owning: number), observer: observer, folder: path, name: name)
  }

  @discardableResult
  private func perform<Result: FixedWidthInteger & SignedInteger>(
    _ operation: FileOperation, _ verb: StaticString, _ name: [UInt8],
    _ call: (Int32, UnsafePointer<CChar>) -> Result
  ) throws(SystemError) -> Result {
    try perform(operation, "\(verb) \"\(path.appending(name))\"") { number in
      withCName(name) { call(number, $0) }
    }
  }

  private static func renameExclusively(
    _ from: Int32, _ old: UnsafePointer<CChar>, _ to: Int32, _ new: UnsafePointer<CChar>, mayLink: Bool
  ) -> Int32 {
    if renameat2(from, old, to, new, FERRY_RENAME_NOREPLACE) == 0 { return 0 }
    guard errno == EINVAL || errno == ENOSYS else { return -1 }
    // NFS and many FUSE file systems lack the flag. A hard link is just as exclusive.
    if mayLink {
      if linkat(from, old, to, new, 0) == 0 { return unlinkat(from, old, 0) }
      guard errno != EEXIST else { return -1 }
    }
    // Without hard links either, only looking first is left.
    var status: stat = stat()
    if fstatat(to, new, &status, AT_SYMLINK_NOFOLLOW) == 0 {
      errno = EEXIST
      return -1
    }
    return errno == ENOENT ? renameat(from, old, to, new) : -1
  }
}
