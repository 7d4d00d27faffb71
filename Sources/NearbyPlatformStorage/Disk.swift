import Glibc
import NearbyPlatform

/// The identity of a mounted file system, which distinguishes it from another that is later mounted at the
/// same path.
///
/// A queued send stores the disk of its source, to distinguish an unplugged disk from a deleted file. The
/// property names are therefore a stored format. Calls block.
package struct Disk: Hashable, Sendable, Codable {
  /// The path of the mount point.
  private let place: [UInt8]
  /// Identifiers of the file system that stay the same when it is mounted again. A network file system has
  /// none, and is identified only by its mount point.
  private let serials: Set<String>

  /// Identifies the file system that holds `path`, which must exist, be absolute and contain no symlinks.
  package init(holding path: LocalPath) throws {
    var folder: Directory = try (try? Directory(traversing: path)) ?? Self.open(path.parent)
    let device: UInt64 = try folder.status().device
    for ancestor in folder.path.ancestors {
      let outer: Directory = try Self.open(ancestor)
      guard try outer.status().device == device else { break }
      folder = outer
    }
    place = folder.path.bytes
    serials = folder.path.components.isEmpty ? [] : Self.serials(of: folder, on: device)
  }

  package var mountPoint: LocalPath { LocalPath(bytes: place) }

  /// Whether this same file system is currently mounted at its mount point.
  package var isMounted: Bool {
    guard let present = try? Disk(holding: mountPoint), present.place == place else { return false }
    return serials.isEmpty || !serials.isDisjoint(with: present.serials)
  }

  private static func open(_ path: LocalPath) throws -> Directory { try Directory(traversing: path) }

  private static func serials(of root: Directory, on device: UInt64) -> Set<String> {
    var status = statvfs()
    _ = root.descriptor.withNumber { fstatvfs($0, &status) }
    // The file system ID is used if it is stable. FAT, exFAT and XFS report the device number instead, which
    // can change, and FUSE reports 0.
    guard status.f_fsid == 0 || status.f_fsid == device else { return ["fsid=\(status.f_fsid)"] }
    // These lines decode the device number as glibc's `major` and `minor` macros do.
    let major: UInt64 = (device >> 8) & 0xFFF
    let minor: UInt64 = (device & 0xFF) | ((device >> 12) & 0xFFF00)
    let drive: String = "\(major):\(minor)"
    let uuids: [String] = lines(of: "/run/udev/data/b\(drive)").filter { $0.hasPrefix("ID_FS_UUID=") }
    return Set(uuids + [volumeSerial(in: drive)].compactMap { $0 })
  }

  /// Returns the serial number in the boot sector of a FAT, exFAT or NTFS drive, for machines without udev.
  /// `drive` is "major:minor". Returns nil if the user may not read the device, as is usual.
  private static func volumeSerial(in drive: String) -> String? {
    let key: String = "DEVNAME="
    guard let name = lines(of: "/sys/dev/block/\(drive)/uevent").first(where: { $0.hasPrefix(key) }) else {
      return nil
    }
    let sector: [UInt8] = firstBytes(of: "/dev/\(name.dropFirst(key.count))")
    let layouts: [(mark: String, markOffset: Int, serialOffset: Int)] = [
      ("EXFAT", 3, 100), ("NTFS", 3, 72), ("FAT32", 82, 67), ("FAT", 54, 39),
    ]
    return layouts.first { sector.dropFirst($0.markOffset).starts(with: $0.mark.utf8) }.map {
      "serial=\(Array(sector.dropFirst($0.serialOffset).prefix(4)))"
    }
  }

  private static func lines(of path: LocalPath) -> [String] {
    firstBytes(of: path).split(separator: UInt8(ascii: "\n")).map { String(decoding: $0, as: UTF8.self) }
  }

  /// Returns up to the first 16 KiB of a file, or an empty array if the file cannot be read.
  private static func firstBytes(of path: LocalPath) -> [UInt8] {
    guard let file = try? open(path.parent).openFile(path.name) else { return [] }
    var bytes: [UInt8] = Array(repeating: 0, count: 16 << 10)
    let count: Int = bytes.withUnsafeMutableBytes { (try? file.read(into: $0, at: 0)) ?? 0 }
    return Array(bytes[..<count])
  }
}
