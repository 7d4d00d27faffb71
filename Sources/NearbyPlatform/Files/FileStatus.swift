import Glibc

/// The metadata that `stat` reports for a file, folder or symlink. Scans use it to describe entries and to
/// detect changes.
package struct FileStatus: Sendable {
  /// The type of a file. `special` covers FIFOs, sockets and devices.
  package enum Kind: Sendable { case file, directory, symlink, special }

  package let kind: Kind
  /// The nine permission bits, without setuid, setgid or sticky.
  package let permissions: UInt16
  package let size: Int64
  /// The number of bytes that the file occupies on disk, which is less than `size` for a sparse file.
  package let allocated: Int64
  package let modified: FileTime
  /// The time of the last change to the contents or metadata (`ctime`), which programs cannot set.
  package let changed: FileTime
  package let device: UInt64
  package let inode: UInt64
  package let owner: UInt32
  /// The group that a setgid folder gives to new files, or nil if the setgid bit is not set.
  package let inheritedGroup: UInt32?

  init(_ status: stat) {
    kind =
      switch status.st_mode & S_IFMT {
      case S_IFREG: .file
      case S_IFDIR: .directory
      case S_IFLNK: .symlink
      default: .special
      }
    permissions = UInt16(status.st_mode & 0o777)
    size = Int64(status.st_size)
    allocated = min(Int64(status.st_blocks), .max / 512) * 512
    modified = FileTime(status.st_mtim)
    changed = FileTime(status.st_ctim)
    device = UInt64(status.st_dev)
    inode = UInt64(status.st_ino)
    owner = status.st_uid
    inheritedGroup = status.st_mode & S_ISGID == 0 ? nil : status.st_gid
  }

  package func isSameFile(as other: FileStatus) -> Bool { device == other.device && inode == other.inode }
}
