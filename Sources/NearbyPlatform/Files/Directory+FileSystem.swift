import CNearbyLinux
import Glibc

extension Directory {
  /// The bytes this user may still write here. Nil where the file system states no size.
  package func freeSpace() throws(SystemError) -> Int64? {
    var status: statvfs = statvfs()
    try perform(.status, "measure the free space in \"\(path)\"") { fstatvfs($0, &status) }
    guard status.f_blocks > 0 else { return nil }
    return Int64(clamping: UInt128(status.f_bavail) * UInt128(status.f_frsize))
  }

  /// Throws unless this user may create items here.
  package func checkWritable() throws(SystemError) {
    try perform(.status, "write in \"\(path)\"") { faccessat($0, ".", W_OK | X_OK, 0) }
  }

  /// Whether one `flushFileSystem` makes every file durable. FUSE and network file systems may ignore it.
  package var flushesAsAWhole: Bool {
    let ext4: UInt32 = 0xEF53
    let xfs: UInt32 = 0x5846_5342
    let btrfs: UInt32 = 0x9123_683E
    let f2fs: UInt32 = 0xF2F5_2010
    let tmpfs: UInt32 = 0x0102_1994
    let overlay: UInt32 = 0x794C_7630
    let zfs: UInt32 = 0x2FC1_2FC1
    return [ext4, xfs, btrfs, f2fs, tmpfs, overlay, zfs].contains(fileSystemType)
  }

  /// Whether other machines may write here, unseen by inotify and by leases.
  package var isRemote: Bool {
    let fuse: UInt32 = 0x6573_5546
    return isOnNetwork || fileSystemType == fuse
  }

  package func flushFileSystem() throws(SystemError) {
    try perform(.flushFileSystem, "flush \"\(path)\" to disk") { syncfs($0) }
  }

  /// Takes an exclusive lock that lasts until this folder is closed or the process ends.
  /// Returns false if another holds it. A file system without locks counts as locked.
  package func tryLock() -> Bool {
    // A child that is being started holds a copy of every descriptor, and so its lock, for a moment.
    for pause: UInt32 in [0, 2_000, 10_000, 40_000, 150_000] {
      if pause > 0 { usleep(pause) }
      if descriptor.withNumber({ flock($0, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK }) { return true }
    }
    return false
  }
}

extension OpenItem {
  var isOnNetwork: Bool {
    let nfs: UInt32 = 0x6969
    let smb: UInt32 = 0xFE53_4D42
    let cifs: UInt32 = 0xFF53_4D42
    let plan9: UInt32 = 0x0102_1997
    let ceph: UInt32 = 0x00C3_6400
    let virtualBox: UInt32 = 0x786F_4256
    return [nfs, smb, cifs, plan9, ceph, virtualBox].contains(fileSystemType)
  }

  fileprivate var fileSystemType: UInt32 {
    var type: UInt32 = 0
    _ = descriptor.withNumber { ferry_file_system_type($0, &type) }
    return type
  }
}

extension LocalPath {
  /// The absolute path with every link resolved. The item must exist.
  package func resolved() throws(SystemError) -> LocalPath {
    var result: [CChar] = Array(repeating: 0, count: Int(PATH_MAX))
    try systemCall("read \"\(self)\"") { withCName(bytes) { realpath($0, &result) == nil ? -1 : Int32(0) } }
    return LocalPath(bytes: result.prefix { $0 != 0 }.map { UInt8(truncatingIfNeeded: $0) })
  }
}

extension SystemError {
  package var isOutOfSpace: Bool { code == ENOSPC || code == EDQUOT }
  package var isAlreadyThere: Bool { code == EEXIST || code == ENOTEMPTY }
  /// Nothing has that name, so it could still be made.
  package var isAbsent: Bool { code == ENOENT }
  package var isDenied: Bool { code == EACCES || code == EPERM }
  package var isAcrossFileSystems: Bool { code == EXDEV }
  /// The item is gone, or something of another kind has its name.
  package var isMissing: Bool { code == ENOENT || code == ENOTDIR || code == ELOOP }
  /// How FAT, exFAT, NTFS, SMB and strict ZFS refuse a name.
  package var isForbiddenName: Bool { code == EINVAL || code == EILSEQ || code == ENAMETOOLONG }
  package var isUnsupported: Bool { code == EPERM || code == EOPNOTSUPP || code == ENOSYS }
}
