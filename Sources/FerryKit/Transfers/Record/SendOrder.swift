import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// The arguments of one `ferry send` of paths, for one device.
///
/// `AttendedSend` and `QueuedSends` create orders, and `RecordStore` stores each as JSON in its transfer's
/// record. The property names are therefore part of the stored format.
final class SendOrder: Hashable, Sendable, Codable {
  /// A digest of the paths and the name, by which a repeated command finds its earlier record.
  let key: String
  /// The absolute path to send, with symlinks resolved. Only an order from `ferry send --queue` has a source.
  let source: LocalPath?
  /// The disk that held `source` when it was queued, since another disk may later be mounted at the same
  /// path. Records from older versions have no disk.
  let disk: Disk?
  /// The name under which the item is offered to the receiver.
  let name: [UInt8]
  let options: FolderOptions
  /// The network address that the user gave for the device, if any.
  let address: String?
  /// Whether the user gave the device's key in full, which allows sending to a device that is not trusted.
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

  /// A message for the user if the source's disk is not mounted, or else nil. Reading this property blocks.
  var absenceOfDisk: String? {
    guard let disk, !disk.isMounted else { return nil }
    return "waiting for the disk that was at \"\(disk.mountPoint)\" when it was queued"
  }

  /// Compares by identity, because two orders with equal arguments are still separate items.
  static func == (left: SendOrder, right: SendOrder) -> Bool { left === right }

  func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
}
