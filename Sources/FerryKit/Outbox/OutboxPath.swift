import NearbyPlatform
import NearbyResources

/// The location of an item: directly in the outbox ("loose"), in an `@NAME` folder, or elsewhere for a queued
/// send.
///
/// The scheduler and the transfer table use the path as the item's key.
struct OutboxPath: Hashable, Sendable, CustomStringConvertible {
  /// The name of the item's `@NAME` folder, including the `@`, or nil if the item is in no such folder.
  let folder: [UInt8]?
  let name: [UInt8]
  /// The order of a queued send, whose source is outside the outbox and is never moved. Outbox items have
  /// nil.
  var queued: SendOrder?

  /// The item's name on disk. A queued send may be offered under a different `name`.
  var localName: [UInt8] { queued?.source?.name ?? name }
  /// The path relative to the outbox, or the absolute source path of a queued send.
  var bytes: [UInt8] { queued?.source?.bytes ?? (folder.map { $0 + "/".utf8 } ?? []) + name }
  var description: String { printable(bytes) }

  func hash(into hasher: inout Hasher) {
    // Hashing each name as one buffer is several times faster than hashing an array byte by byte.
    name.withUnsafeBytes { hasher.combine(bytes: $0) }
    folder?.withUnsafeBytes { hasher.combine(bytes: $0) }
    hasher.combine(queued)
  }

  /// Returns a resource ID that is derived from the path. The ID is the same after a restart, so the item
  /// resumes or gets its receipt again even if its record was never stored.
  func resourceID(in outbox: LocalPath) -> ResourceID {
    ResourceID(derivedFrom: outbox.appending(bytes).bytes)
  }
}

extension OutboxPath {
  /// Parses a path relative to the outbox, in the form that `bytes` returns.
  init(relative bytes: [UInt8]) {
    let parts: [ArraySlice<UInt8>] = bytes.split(separator: UInt8(ascii: "/"), maxSplits: 1)
    self.init(folder: parts.count == 2 ? Array(parts[0]) : nil, name: Array(parts.last ?? []))
  }
}
