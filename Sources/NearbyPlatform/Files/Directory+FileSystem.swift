import CNearbyLinux
import Glibc

extension Directory {
  /// Returns the number of bytes that this user may still write to the folder's file system, or nil if the
  /// file system reports no size.
  package func freeSpace() throws(SystemError) -> Int64? {
    var status = statvfs()
    try perform(.status, "measure the free space in \"\(path)\"") { fstatvfs($0, &status) }
    guard status.f_blocks > 0 else { return nil }
    return Int64(clamping: UInt128(status.f_bavail) * UInt128(status.f_frsize))
  }

  /// Throws unless this user may create files in the folder.
  package func checkWritable() throws(SystemError) {
    try perform(.status, "write in \"\(path)\"") { faccessat($0, ".", W_OK | X_OK, 0) }
  }

  /// Whether one call of `flushFileSystem` makes every file on this file system durable, and throws if it
  /// cannot. FUSE, network file systems and some versions of ZFS ignore that call, and overlayfs hides its
  /// errors.
  package var flushesAsAWhole: Bool {
    let ext4: UInt32 = 0xEF53
    let xfs: UInt32 = 0x5846_5342
    let btrfs: UInt32 = 0x9123_683E
    let f2fs: UInt32 = 0xF2F5_2010
    return [ext4, xfs, btrfs, f2fs, Self.tmpfs].contains(fileSystemType)
  }

  /// An upper bound on the bytes that `flushFileSystem` would have to write, or nil if it is unknown. Linux
  /// counts unwritten data only for all disks together.
  var unwrittenBytes: Int64? {
    // This empty step lets a test's observer make the amount unknown.
    guard (try? perform(.measureBacklog, "measure what is unwritten") { _ in Int32(0) }) != nil else {
      return nil
    }
    guard fileSystemType != Self.tmpfs else { return 0 }
    guard let file = try? Directory(traversing: "/proc").openFile(Array("meminfo".utf8)) else { return nil }
    var bytes: [UInt8] = Array(repeating: 0, count: 4096)
    let count: Int = bytes.withUnsafeMutableBytes { (try? file.read(into: $0, at: 0)) ?? 0 }
    let words: [Substring] = String(decoding: bytes[..<count], as: UTF8.self).split(
      whereSeparator: \.isWhitespace)
    let kibibytes: [Int64] = zip(words, words.dropFirst()).compactMap { label, value in
      label == "Dirty:" || label == "Writeback:" ? Int64(value) : nil
    }
    return kibibytes.count == 2 ? (kibibytes[0] + kibibytes[1]) << 10 : nil
  }

  /// Returns whether new files get the same group and access control list in this folder as in `other`.
  package func bequeathsTheSame(as other: Directory) throws(SystemError) -> Bool {
    guard try status().inheritedGroup == other.status().inheritedGroup else { return false }
    return defaultAccessList == other.defaultAccessList
  }

  /// Whether the folder is on a network or FUSE file system. Other machines may then write to it, and neither
  /// inotify nor leases detect those writes.
  package var isRemote: Bool {
    let fuse: UInt32 = 0x6573_5546
    return isOnNetwork || fileSystemType == fuse
  }

  /// Writes all unwritten data of the folder's whole file system to disk, including other programs' data.
  package func flushFileSystem() throws(SystemError) {
    try perform(.flushFileSystem, "flush \"\(path)\" to disk") { syncfs($0) }
  }

  /// Writes the file system's unwritten data to disk like `flushFileSystem`, but leaves any error for that
  /// method to report. The kernel reports an error once to each descriptor, so this uses one of its own.
  func writeBackFileSystem() {
    let own = Descriptor(owning: descriptor.withNumber { openat($0, ".", O_RDONLY | O_CLOEXEC) })
    _ = own.withNumber { syncfs($0) }
  }

  /// Takes an exclusive lock on the folder, which lasts until `unlock`, until the folder is closed or until
  /// the process ends. Returns false if the lock is held elsewhere. On a file system without locks, returns
  /// true.
  package func tryLock() -> Bool { descriptor.tryLock() }

  package func unlock() { descriptor.unlock() }

  private static let tmpfs: UInt32 = 0x0102_1994

  /// The encoded access control list that new files in the folder inherit. It is empty if there is none.
  private var defaultAccessList: [UInt8] {
    let name: String = "system.posix_acl_default"
    return descriptor.withNumber { number in
      var list: [UInt8] = Array(repeating: 0, count: max(fgetxattr(number, name, nil, 0), 0))
      let size: Int = list.count
      return size > 0 && fgetxattr(number, name, &list, size) == size ? list : []
    }
  }
}

extension OpenItem {
  /// Whether the file or folder is on a known kind of network file system.
  package var isOnNetwork: Bool {
    let nfs: UInt32 = 0x6969
    let smb: UInt32 = 0xFE53_4D42
    let cifs: UInt32 = 0xFF53_4D42
    let plan9: UInt32 = 0x0102_1997
    let ceph: UInt32 = 0x00C3_6400
    let virtualBox: UInt32 = 0x786F_4256
    return [nfs, smb, cifs, plan9, ceph, virtualBox].contains(fileSystemType)
  }

  /// The magic number by which `statfs` identifies the kind of file system, or 0 if the call fails.
  fileprivate var fileSystemType: UInt32 {
    var type: UInt32 = 0
    _ = descriptor.withNumber { ferry_file_system_type($0, &type) }
    return type
  }
}
