import Nearby
import NearbyPlatform
import NearbyWire

/// A resource that is now in the inbox, verified and flushed.
public struct Arrival: Sendable {
  /// The top-level items that were added or changed. Empty if the inbox already had everything.
  public let paths: [LocalPath]
  /// The size of the resource.
  public internal(set) var bytes: Int64
  /// What was not stored, and why.
  public let skipped: [Omission]
  /// What was stored under another name.
  public let renamed: [Rename]
  /// The files that the inbox already had.
  public let identicalCount: Int
  /// The message, if the resource was a text. It is the sender's own, so escape it before printing.
  public internal(set) var text: String?
  /// Whether this was delivered earlier and only the lost receipt was sent again. `paths` then has the
  /// items that are still in the inbox.
  public let isRepeat: Bool
  /// Where the entries that this displaced are now.
  package var displaced: [DeliveryReport.Displacement] = []
  /// The same, as the exact items in `Replaced`.
  package var replaced: [LocalPath] = []
  package var files = FileList()

  /// An arrival from its parts, for tests and previews.
  public init(
    paths: [LocalPath], bytes: Int64, skipped: [Omission] = [], renamed: [Rename] = [],
    identicalCount: Int = 0,
    text: String? = nil, isRepeat: Bool = false
  ) {
    self.paths = paths
    self.bytes = bytes
    self.skipped = skipped
    self.renamed = renamed
    self.identicalCount = identicalCount
    self.text = text
    self.isRepeat = isRepeat
  }

  init(paths: [LocalPath], bytes: Int64, report: DeliveryReport, files: FileList, isRepeat: Bool = false) {
    self.init(
      paths: paths, bytes: bytes, skipped: report.omissions, renamed: report.renames,
      identicalCount: report.identicalCount, isRepeat: isRepeat)
    self.files = files
    if !isRepeat { displaced = report.displaced }
  }

  /// The items of a shared offer as one, with those that `failed` among the skipped.
  init(joining arrivals: [Arrival], failed: [Omission]) {
    paths = arrivals.flatMap(\.paths)
    bytes = arrivals.reduce(0) { $0 + $1.bytes }
    skipped = arrivals.flatMap(\.skipped) + failed
    renamed = arrivals.flatMap(\.renamed)
    identicalCount = arrivals.reduce(0) { $0 + $1.identicalCount }
    displaced = DeliveryReport.Displacement.summary(of: arrivals.flatMap(\.displaced))
    replaced = arrivals.flatMap(\.replaced)
    files = FileList(joining: arrivals.map(\.files))
    text = arrivals.first?.text
    isRepeat = arrivals.allSatisfy(\.isRepeat)
  }
}
