import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// What one `ferry send` of paths asked for, for one device. It is stored as JSON in the transfer's record.
final class SendOrder: Hashable, Sendable, Codable {
  /// The same for the same paths and name, so that the same command finds its record again.
  let key: String
  /// The one path to send, absolute and with links resolved. Nil unless it was left to the service with `--queue`.
  let source: LocalPath?
  /// The disk that held `source`, since another card may be mounted at the same path. Nil in older records.
  let disk: Disk?
  /// What the receiver is to call it.
  let name: [UInt8]
  let options: FolderOptions
  /// As in `Destination`.
  let address: String?
  let isPinned: Bool

  init(
    key: String, source: LocalPath? = nil, disk: Disk? = nil, name: [UInt8] = [],
    options: FolderOptions = FolderOptions(),
    address: String? = nil, isPinned: Bool = false
  ) {
    self.key = key
    self.source = source
    self.disk = disk
    self.name = name
    self.options = options
    self.address = address
    self.isPinned = isPinned
  }

  var isQueued: Bool { source != nil }

  /// Why the source cannot be read just now, if its disk is away. Blocks.
  var absenceOfDisk: String? {
    guard let disk, !disk.isMounted else { return nil }
    return "waiting for the disk that was at \"\(disk.mountPoint)\" when it was queued"
  }

  /// Each order is an item of its own, however like another it is.
  static func == (left: SendOrder, right: SendOrder) -> Bool { left === right }

  func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
}
