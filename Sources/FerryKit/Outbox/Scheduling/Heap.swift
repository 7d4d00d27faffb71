/// Gives back its elements lowest rank first, at O(log n) each.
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
    // An array never shrinks by itself.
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

  mutating func keep(where isWanted: (Element) -> Bool) {
    entries = entries.filter { isWanted($0.element) }.sorted { $0.rank < $1.rank }
  }
}
