import Nearby
import NearbyPlatform
import NearbyWire

/// The receiver's word that a resource is verified and on its disk.
public struct Receipt: Sendable {
  /// The size of the resource.
  public let bytes: Int64
  /// What was not delivered: items that the sender could not read or the receiver would not take.
  public let skipped: [Omission]
  /// What was stored under another name. A receiver tells only senders that it trusts.
  public let renamed: [Rename]
  /// The files that the receiver already had. A receiver tells only senders that it trusts.
  public let identicalCount: Int

  /// Where the receiver has put what this displaced.
  package var displaced: [DeliveryReport.Displacement] = []

  /// What it is a receipt for, if the caller has noted that.
  package var source: Resource?

  /// Whether the receiver now has every item.
  public var isComplete: Bool { skipped.isEmpty }

  /// A receipt from its parts, for tests and previews.
  public init(bytes: Int64, skipped: [Omission] = [], renamed: [Rename] = [], identicalCount: Int = 0) {
    self.bytes = bytes
    self.skipped = skipped
    self.renamed = renamed
    self.identicalCount = identicalCount
  }

  /// `leftOut` is what the sender could not offer.
  init(_ report: DeliveryReport, bytes: Int64, leftOut: [Omission]) {
    self.init(
      bytes: bytes, skipped: leftOut + report.omissions, renamed: report.renames,
      identicalCount: report.identicalCount)
    displaced = report.displaced
  }
}

/// An item that was left out of a transfer.
public struct Omission: Hashable, Sendable {
  /// Relative to the inbox.
  public let path: LocalPath
  /// Why, in words that are safe to print.
  public let reason: String
  /// More than one for the items that a receipt only counts.
  package var count: Int = 1

  /// An omission from its parts, for tests and previews.
  public init(path: LocalPath, reason: String) {
    self.path = path
    self.reason = reason
  }
}

/// An item whose name was taken, or forbidden by the inbox's file system.
public struct Rename: Hashable, Sendable {
  /// As offered, relative to the inbox.
  public let path: LocalPath
  /// The item's name now.
  public let newName: LocalPath

  /// A rename from its parts, for tests and previews.
  public init(path: LocalPath, newName: LocalPath) {
    self.path = path
    self.newName = newName
  }
}

extension DeliveryReport {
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
