/// Which items of a catalog a browser has downloaded whole, in however many pieces. It does no I/O.
struct DownloadCoverage {
  /// An item's entries, which tell it from the others and from the archive of everything.
  private struct Body: Hashable {
    let indices: Range<Int>
    let isArchive: Bool

    init(_ item: Catalog.Item) {
      indices = item.indices
      isArchive = item.isArchive
    }
  }

  /// Past this many separate pieces of one body, more are not counted.
  private static let pieces: Int = 256

  private let items: [Catalog.Item]
  private var received: [Body: RangeSet<Int64>] = [:]
  private var furthest: [Body: Int64] = [:]
  /// The places in the catalog of the items that the browser has.
  private(set) var taken: Set<Int> = []
  private(set) var bytesSent: Int64 = 0

  init(of items: [Catalog.Item]) { self.items = items }

  var isComplete: Bool { taken.count == items.count }

  mutating func advance(_ item: Catalog.Item, to position: Int64) {
    let reached: Int64 = min(position, item.size)
    bytesSent += reached - (furthest.updateValue(reached, forKey: Body(item)) ?? 0)
  }

  /// A browser resumes from the last byte that it has. So a download that stopped vouches for what it had sent
  /// only once another goes on from there, and never for the end of the body.
  mutating func record(
    _ ending: DownloadProgress.Ending, of item: Catalog.Item, range: Range<Int64>, length: Int64
  ) {
    var pieces: RangeSet<Int64> = received[Body(item)] ?? RangeSet()
    guard pieces.ranges.count < Self.pieces else { return }
    switch ending {
    case .failed:
      return
    case .stopped(let position):
      pieces.insert(contentsOf: range.lowerBound..<max(range.lowerBound, min(position, length - 1)))
    case .acknowledged:
      pieces.insert(contentsOf: range)
    }
    received[Body(item)] = pieces
    if case .stopped = ending, length == 0 { return }
    guard RangeSet(0..<length).isSubset(of: pieces) else { return }
    taken.formUnion(items.indices.filter { item.indices.contains(items[$0].indices.lowerBound) })
  }
}
