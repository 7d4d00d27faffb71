/// Works out which items of a `Catalog` a visitor has downloaded completely. `VisitorSend` updates it under a
/// lock, and it does no I/O. An item counts only when every byte of its own download, or of the archive of all
/// items, is covered.
struct DownloadCoverage {
  private let items: [Catalog.Item]
  private var bodies: [Catalog.Item.ID: BodyCoverage] = [:]
  /// The catalog indices of the items that the browser has downloaded completely.
  private(set) var taken: Set<Int> = []
  /// The progress to show: the sum of the progress of all bodies.
  private(set) var bytesSent: Int64 = 0

  init(of items: [Catalog.Item]) { self.items = items }

  var isComplete: Bool { taken.count == items.count }

  /// Applies `change` to the coverage of `item`, and updates the totals.
  mutating func update(_ item: Catalog.Item, _ change: (inout BodyCoverage) -> Void) {
    var body: BodyCoverage = bodies.removeValue(forKey: item.id) ?? BodyCoverage()
    let wasComplete: Bool = body.isComplete
    // An archive is larger than its files, which are what the progress counts.
    bytesSent -= min(body.bytesSent, item.size)
    change(&body)
    bytesSent += min(body.bytesSent, item.size)
    bodies[item.id] = body
    guard body.isComplete, !wasComplete else { return }
    taken.formUnion(items.indices.filter { item.indices.contains(items[$0].indices.lowerBound) })
  }
}
