import CNearbyLinux
import Glibc

/// An open folder, through which the transfer engine and the service do their file operations.
///
/// Each method takes a single name, resolves it relative to the folder's descriptor and does not follow
/// symlinks, so a symlink cannot redirect an operation. Calls block. Copies share the descriptor, which
/// closes with the last copy.
package struct Directory: OpenItem {
  package let descriptor: Descriptor
  package let observer: (any FileObserver)?
  package let path: LocalPath

  /// Opens a folder that the user named. Symlinks in `path` are followed.
  package init(at path: LocalPath, observer: (any FileObserver)? = nil) throws(SystemError) {
    let number: Int32 = try systemCall("open the folder \"\(path)\"") {
      withCName(path.bytes) { open($0, O_RDONLY | O_DIRECTORY | O_CLOEXEC) }
    }
    self.init(number, path: path, observer: observer)
  }

  /// Opens a folder only for access to names inside it, which needs no permission to list the folder.
  package init(traversing path: LocalPath, observer: (any FileObserver)? = nil) throws(SystemError) {
    let number: Int32 = try systemCall("open the folder \"\(path)\"") {
      withCName(path.bytes) { open($0, FERRY_O_PATH | O_DIRECTORY | O_CLOEXEC) }
    }
    self.init(number, path: path, observer: observer)
  }

  /// Opens a folder. The folder and its parents are first created and flushed to disk if they are missing.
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

  /// Returns the names in the folder, without `.` and `..`, sorted by their bytes.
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
      // `readdir` returns nil both at the end and on failure, and only `errno` distinguishes the two.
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

  /// Returns the status of `name` without following a symlink, or nil if nothing has that name.
  package func status(of name: [UInt8]) throws(SystemError) -> FileStatus? {
    var status = stat()
    let found: Int32 = try perform(.status, "examine", name) { (number, name) -> Int32 in
      if fstatat(number, name, &status, AT_SYMLINK_NOFOLLOW) == 0 { return 1 }
      return errno == ENOENT ? 0 : -1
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

  /// Opens an existing file. The call does not block even if `name` has been replaced by a FIFO.
  package func openFile(_ name: [UInt8], forWriting: Bool = false) throws(SystemError) -> File {
    let flags: Int32 = (forWriting ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
    return file(try perform(.open, "open", name) { openat($0, $1, flags) }, name)
  }

  package func symlinkTarget(of name: [UInt8]) throws(SystemError) -> [UInt8] {
    var target: [CChar] = Array(repeating: 0, count: Int(PATH_MAX))
    let count: Int = try perform(.read, "read the symlink", name) {
      readlinkat($0, $1, &target, Int(PATH_MAX))
    }
    return target[..<count].map { UInt8(truncatingIfNeeded: $0) }
  }

  // MARK: Writing

  /// Creates and opens a file, or fails with EEXIST if the name is taken. The process's umask applies to
  /// `permissions`.
  package func createFile(_ name: [UInt8], permissions: UInt16 = 0o666) throws(SystemError) -> File {
    let number: Int32 = try perform(.create, "create", name) {
      openat($0, $1, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode_t(permissions))
    }
    return file(number, name)
  }

  /// Opens a file for use with `File.tryLock(byte:)`, creating it if it is missing.
  package func openLockFile(_ name: [UInt8]) throws(SystemError) -> File {
    let flags: Int32 = O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
    return file(try perform(.open, "open", name) { openat($0, $1, flags, 0o600) }, name)
  }

  package func makeDirectory(_ name: [UInt8], permissions: UInt16 = 0o777) throws(SystemError) {
    try perform(.create, "make the folder", name) { mkdirat($0, $1, mode_t(permissions)) }
  }

  /// Creates a folder unless the name is taken. Returns whether the folder was created.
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
    try perform(.create, "make the symlink", name) { number, name in
      withCName(target) { symlinkat($0, number, name) }
    }
  }

  /// Creates a hard link to the file `name`. Fails with EEXIST if `newName` is taken in `destination`.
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
        // Without /proc, the C library cannot honour AT_SYMLINK_NOFOLLOW. The fallback checks that the name
        // is not a symlink, and then omits the flag.
        var status = stat()
        guard result == -1, errno == EOPNOTSUPP, fstatat(number, name, &status, AT_SYMLINK_NOFOLLOW) == 0,
          status.st_mode & S_IFMT != S_IFLNK
        else { return result }
        return fchmodat(number, name, mode_t(permissions), 0)
      }
    }
  }

  /// Moves a file or folder atomically. Unless `replacing` is true, fails with EEXIST if `newName` is taken.
  ///
  /// Some file systems have no rename that refuses to replace, and one of two fallbacks is used there. With
  /// `mayLink`, a hard link is created and the old name is removed. That never harms anything in
  /// `destination`, but it may change the inode, and it removes whatever has the old name by then. Otherwise
  /// `newName` is checked and a plain rename follows, which replaces any file that takes `newName` between
  /// the two steps.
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

  /// Removes a file or symlink. A missing name is not an error.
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

  /// Removes a file, or a folder with everything in it, including read-only folders.
  package func removeTree(_ name: [UInt8]) throws(SystemError) {
    var trail = FolderTrail(from: self)
    try trail.removeTree(name, at: 0)
  }

  // MARK: System calls

  private func file(_ number: Int32, _ name: [UInt8]) -> File {
    File(descriptor: Descriptor(owning: number), observer: observer, folder: path, name: name)
  }

  /// Runs a system call on `name` in this folder. A failure is described as "cannot", `verb` and the path.
  @discardableResult
  private func perform<Result: FixedWidthInteger & SignedInteger>(
    _ operation: FileOperation, _ verb: StaticString, _ name: [UInt8],
    _ call: (Int32, UnsafePointer<CChar>) -> Result
  ) throws(SystemError) -> Result {
    try perform(operation, "\(verb) \"\(path.appending(name))\"") { number in
      withCName(name) { call(number, $0) }
    }
  }

  /// Renames without replacing an existing name. Returns 0, or -1 with `errno` set, as a system call does.
  private static func renameExclusively(
    _ from: Int32, _ old: UnsafePointer<CChar>, _ to: Int32, _ new: UnsafePointer<CChar>, mayLink: Bool
  ) -> Int32 {
    if renameat2(from, old, to, new, FERRY_RENAME_NOREPLACE) == 0 { return 0 }
    guard errno == EINVAL || errno == ENOSYS else { return -1 }
    // NFS and many FUSE file systems lack RENAME_NOREPLACE. Creating a hard link also fails if the name is
    // taken.
    if mayLink {
      if linkat(from, old, to, new, 0) == 0 { return unlinkat(from, old, 0) }
      guard errno != EEXIST else { return -1 }
    }
    // Without a hard link, the only option left is to check for the name and then rename, which is not
    // atomic.
    var status = stat()
    if fstatat(to, new, &status, AT_SYMLINK_NOFOLLOW) == 0 {
      errno = EEXIST
      return -1
    }
    return errno == ENOENT ? renameat(from, old, to, new) : -1
  }
}
