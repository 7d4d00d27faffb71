/// A binary min-heap, which returns its elements lowest rank first.
///
/// `DeviceQueue` and `ItemTable` use heaps for waiting transfers and for timers. Inserting and popping cost
/// O(log n).
struct Heap<Rank: Comparable, Element> {
  private var entries: [(rank: Rank, element: Element)] = []

  var count: Int { entries.count }
  var lowestRank: Rank? { entries.first?.rank }

  mutating func insert(_ element: Element, rank: Rank) {
    var index: Int = entries.count
    entries.append((rank, element))
    while index > 0, rank < entries[(index - 1) / 2].rank {
      entries.swapAt(index, (index - 1) / 2)
      index = (index - 1) / 2
    }
  }

  mutating func popLowest() -> Element? {
    // The last pop replaces the array, because an array never releases its capacity.
    guard entries.count > 1 else { return exchange(&entries, with: []).first?.element }
    entries.swapAt(0, entries.count - 1)
    let lowest: Element = entries.removeLast().element
    var index: Int = 0
    while case var child = index * 2 + 1, child < entries.count {
      if child + 1 < entries.count, entries[child + 1].rank < entries[child].rank { child += 1 }
      guard entries[child].rank < entries[index].rank else { break }
      entries.swapAt(index, child)
      index = child
    }
    return lowest
  }

  /// Removes the elements that `isWanted` rejects. The rest are sorted, since a sorted array is a valid heap.
  mutating func keep(where isWanted: (Element) -> Bool) {
    entries = entries.filter { isWanted($0.element) }.sorted { $0.rank < $1.rank }
  }
}
