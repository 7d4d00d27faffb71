import NearbyResources
import NearbyPlatform

/// Where an item lies in the outbox: loose, or in a device's `@NAME` folder.
struct OutboxPath: Hashable, Sendable, CustomStringConvertible {
  /// With its `@`.
  let folder: [UInt8]?
  let name: [UInt8]

  var bytes: [UInt8] { (folder.map { $0 + "/".utf8 } ?? []) + name }
  var description: String { printable(bytes) }

  /// The same after a restart, so that a transfer resumes, or gets its lost receipt again.
  func resourceID(in outbox: LocalPath) -> ResourceID {
    ResourceID(derivedFrom: outbox.appending(bytes).bytes)
  }

  /// What `ferry status` calls the item.
  var shortID: String { String(ResourceID(derivedFrom: bytes).description.prefix(10)) }
}
