/// Works out which items of a `Catalog` a browser has downloaded completely, over any number of range
/// requests. `VisitorSend` updates it under a lock, and it does no I/O. An item counts only when every byte
/// of its own download, or of the archive of all items, is covered.
struct DownloadCoverage {
  /// The key of one downloadable body. `isArchive` distinguishes a catalog's only file from the archive of
  /// all items, which has the same entries.
  private struct Body: Hashable {
    let indices: Range<Int>
    let isArchive: Bool

    init(_ item: Catalog.Item) {
      indices = item.indices
      isArchive = item.isArchive
    }
  }

  /// The most separate byte ranges that are recorded for one body. Downloads beyond this limit are ignored.
  private static let maxPieces: Int = 256

  private let items: [Catalog.Item]
  private var received: [Body: RangeSet<Int64>] = [:]
  /// The position that the latest download of each body has reached.
  private var furthest: [Body: Int64] = [:]
  /// The catalog indices of the items that the browser has downloaded completely.
  private(set) var taken: Set<Int> = []
  /// The progress to show: the sum of the positions reached in all bodies.
  private(set) var bytesSent: Int64 = 0

  init(of items: [Catalog.Item]) { self.items = items }

  var isComplete: Bool { taken.count == items.count }

  mutating func advance(_ item: Catalog.Item, to position: Int64) {
    let reached: Int64 = min(position, item.size)
    bytesSent += reached - (furthest.updateValue(reached, forKey: Body(item)) ?? 0)
  }

  /// Records the outcome of a download of `range` out of a body of `length` bytes.
  ///
  /// A download that stopped covers the bytes that it sent, except the body's last byte. A browser resumes
  /// from the last byte that it has, so the item completes only when a later download is acknowledged up to
  /// the end.
  mutating func record(
    _ ending: DownloadProgress.Ending, of item: Catalog.Item, range: Range<Int64>, length: Int64
  ) {
    var pieces: RangeSet<Int64> = received[Body(item)] ?? RangeSet()
    guard pieces.ranges.count < Self.maxPieces else { return }
    switch ending {
    case .failed:
      return
    case .stopped(let position):
      pieces.insert(contentsOf: range.lowerBound..<max(range.lowerBound, min(position, length - 1)))
    case .acknowledged:
      pieces.insert(contentsOf: range)
    }
    received[Body(item)] = pieces
    // An empty body has no last byte to leave out, so a stopped download must not complete it.
    if case .stopped = ending, length == 0 { return }
    guard RangeSet(0..<length).isSubset(of: pieces) else { return }
    taken.formUnion(items.indices.filter { item.indices.contains(items[$0].indices.lowerBound) })
  }
}
