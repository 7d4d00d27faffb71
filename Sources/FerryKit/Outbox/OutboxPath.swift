import NearbyPlatform
import NearbyResources

/// Where an item lies: loose in the outbox, in a device's `@NAME` folder, or elsewhere.
struct OutboxPath: Hashable, Sendable, CustomStringConvertible {
  /// With its `@`.
  let folder: [UInt8]?
  let name: [UInt8]
  /// Set for an item that lies elsewhere, and is never moved.
  var queued: SendOrder?

  /// Its name where it lies. A queued send may be offered under another.
  var localName: [UInt8] { queued?.source?.name ?? name }
  var bytes: [UInt8] { queued?.source?.bytes ?? (folder.map { $0 + "/".utf8 } ?? []) + name }
  var description: String { printable(bytes) }

  func hash(into hasher: inout Hasher) {
    // In one piece, which is several times quicker than byte by byte.
    name.withUnsafeBytes { hasher.combine(bytes: $0) }
    folder?.withUnsafeBytes { hasher.combine(bytes: $0) }
    hasher.combine(queued)
  }

  /// The same after a restart, so that an item resumes, or gets its lost receipt again, even without a stored record.
  func resourceID(in outbox: LocalPath) -> ResourceID {
    ResourceID(derivedFrom: outbox.appending(bytes).bytes)
  }
}

extension OutboxPath {
  /// From what `bytes` gave for an item in the outbox.
  init(relative bytes: [UInt8]) {
    let parts: [ArraySlice<UInt8>] = bytes.split(separator: UInt8(ascii: "/"), maxSplits: 1)
    self.init(folder: parts.count == 2 ? Array(parts[0]) : nil, name: Array(parts.last ?? []))
  }
}
