import Nearby
import NearbyPlatform
import NearbyWire

/// A resource that has reached the inbox, verified and flushed to disk. `ResourceOffer.accept(into:)` returns
/// it.
public struct Arrival: Sendable {
  /// The top-level files and folders that were added or changed. The list is empty if the inbox already had
  /// everything.
  public let paths: [LocalPath]
  /// The size of the resource in bytes. It is 0 for a stream or a text if `isRepeat` is true.
  public internal(set) var bytes: Int64
  /// The entries that were not stored, each with its reason.
  public let skipped: [Omission]
  /// The entries that were stored under another name.
  public let renamed: [Rename]
  /// The number of offered files that the inbox already had.
  public let identicalCount: Int
  /// The message, if the resource was a text and `isRepeat` is false. The sender chose its characters, so
  /// escape it before printing.
  public internal(set) var text: String?
  /// Whether the resource was delivered earlier, so that only its receipt was sent again. `paths` then lists
  /// the files and folders that are still in the inbox.
  public let isRepeat: Bool
  /// A summary of where in the `Replaced` folder the inbox's old entries were moved, and how many.
  package var displaced: [DeliveryReport.Displacement] = []
  /// The full paths of the files and folders in `Replaced` that hold the inbox's old entries.
  package var replaced: [LocalPath] = []
  /// The list of the resource's entries and of where each was stored, for the history.
  package var files = FileList()

  /// Creates an arrival from its parts, for tests and previews.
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

  /// Combines the arrivals of an offer's items into one arrival. The `failed` items count as skipped.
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
