import Nearby
import NearbyPlatform
import NearbyWire

/// The receiver's confirmation that a resource is verified and flushed to its disk. `Session.send` returns
/// it.
public struct Receipt: Sendable {
  /// The size of the resource in bytes.
  public let bytes: Int64
  /// The entries that were not delivered, because the sender could not read them or the receiver did not
  /// store them.
  public let skipped: [Omission]
  /// The entries that were stored under another name. The list is empty unless the receiver set
  /// `ReceiveOptions.trustsSender`.
  public let renamed: [Rename]
  /// The number of files that the receiver already had. It is 0 unless the receiver set
  /// `ReceiveOptions.trustsSender`.
  public let identicalCount: Int

  /// The places in the receiver's `Replaced` folder to which it moved the old entries that this resource
  /// displaced. The list is empty unless the receiver set `ReceiveOptions.trustsSender`.
  package var displaced: [DeliveryReport.Displacement] = []

  /// The resource that was delivered. The engine leaves it nil, and the caller may set it.
  package var source: Resource?

  /// Whether every entry was delivered, so that nothing was skipped.
  public var isComplete: Bool { skipped.isEmpty }

  /// Creates a receipt from its parts, for tests and previews.
  public init(bytes: Int64, skipped: [Omission] = [], renamed: [Rename] = [], identicalCount: Int = 0) {
    self.bytes = bytes
    self.skipped = skipped
    self.renamed = renamed
    self.identicalCount = identicalCount
  }

  /// Creates a receipt from the receiver's report. `leftOut` lists the entries that the sender could not
  /// offer.
  init(_ report: DeliveryReport, bytes: Int64, leftOut: [Omission]) {
    self.init(
      bytes: bytes, skipped: leftOut + report.omissions, renamed: report.renames,
      identicalCount: report.identicalCount)
    displaced = report.displaced
  }
}

/// A file, folder or symlink that was left out of a transfer.
public struct Omission: Hashable, Sendable {
  /// The entry's offered path, relative to the inbox.
  public let path: LocalPath
  /// The reason why the entry was left out, safe to print.
  public let reason: String
  /// The number of entries that this omission stands for. It exceeds 1 only for the final omission of a
  /// receipt whose list was truncated.
  package var count: Int = 1

  /// Creates an omission from its parts, for tests and previews.
  public init(path: LocalPath, reason: String) {
    self.path = path
    self.reason = reason
  }
}

/// An entry that was stored under another name, because its own name was taken or the inbox's file system
/// forbids it.
public struct Rename: Hashable, Sendable {
  /// The entry's offered path, relative to the inbox.
  public let path: LocalPath
  /// The name under which the entry was stored, without the folders above it.
  public let newName: LocalPath

  /// Creates a rename from its parts, for tests and previews.
  public init(path: LocalPath, newName: LocalPath) {
    self.path = path
    self.newName = newName
  }
}

extension DeliveryReport {
  /// The skipped entries. If the report lists fewer than it counts, a final omission stands for the rest.
  var omissions: [Omission] {
    let listed: [Omission] = skipped.map {
      Omission(path: LocalPath(bytes: $0.path), reason: printable($0.detail))
    }
    guard skippedCount > listed.count else { return listed }
    var rest = Omission(path: "...", reason: "\(skippedCount - listed.count) more were skipped")
    rest.count = skippedCount - listed.count
    return listed + [rest]
  }

  func files(_ entries: Range<Int>, of manifest: Manifest, in inbox: LocalPath, placings: FileList.Placings)
    -> FileList
  {
    FileList(
      entries, of: manifest, renamed: renamed.map { ($0.path, $0.detail) }, skipped: skipped.map(\.path),
      placings: placings, inbox: inbox.bytes)
  }

  var renames: [Rename] {
    renamed.map { Rename(path: LocalPath(bytes: $0.path), newName: LocalPath(bytes: $0.detail)) }
  }
}
