import NearbyPlatform
import NearbyResources

/// Where an item lies: loose in the outbox, in a device's `@NAME` folder, or elsewhere.
struct OutboxPath: Hashable, Sendable, CustomStringConvertible {
  /// With its `@`.
  let folder: [UInt8]?
  let name: [UInt8]
  /// Set for an item that lies elsewhere, and is never moved.
  var queued: QueuedSend?

  /// Its name where it lies. A queued send may be offered under another.
  var localName: [UInt8] { queued?.source.name ?? name }
  var bytes: [UInt8] { queued?.source.bytes ?? (folder.map { $0 + "/".utf8 } ?? []) + name }
  var description: String { printable(bytes) }

  func hash(into hasher: inout Hasher) {
    // In one piece, which is several times quicker than byte by byte.
    name.withUnsafeBytes { hasher.combine(bytes: $0) }
    folder?.withUnsafeBytes { hasher.combine(bytes: $0) }
    hasher.combine(queued?.number)
  }

  /// The same after a restart, so that a transfer resumes, or gets its lost receipt again.
  func resourceID(in outbox: LocalPath) -> ResourceID {
    queued?.id ?? ResourceID(derivedFrom: outbox.appending(bytes).bytes)
  }

  /// What `ferry status` calls the item.
  var shortID: String { hexadecimal((queued?.id ?? ResourceID(derivedFrom: bytes)).bytes.prefix(5)) }
}
