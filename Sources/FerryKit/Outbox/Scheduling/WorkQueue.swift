/// A queue of outbox items that wait to be inspected or archived, in groups.
///
/// `OutboxScheduler` runs at most `width` groups at once, and must call `endGroup` for each group that it
/// starts. Items that are added while all groups are busy form the next groups.
struct WorkQueue: Sendable {
  private let width: Int
  private var waiting: ArraySlice<ItemKey> = []
  private var running: Int = 0
  /// Whether the queue has a backlog. It becomes true when a group cannot take all waiting items, and false
  /// when a group ends with no item waiting.
  private(set) var isBehind: Bool = false

  init(width: Int) { self.width = width }

  mutating func add(_ key: ItemKey) { waiting.append(key) }

  /// Removes and returns the next group of items, or nil if no item is waiting or `width` groups are running.
  /// Some of the keys may have become stale since they were added.
  mutating func startGroup() -> [ItemKey]? {
    guard running < width, !waiting.isEmpty else { return nil }
    running += 1
    let count: Int = min((waiting.count + width - 1) / width, OutboxLimits.groupSize)
    isBehind = isBehind || count < waiting.count
    // An empty slice is replaced, because a slice keeps its whole original array alive.
    defer { waiting = count == waiting.count ? [] : waiting.dropFirst(count) }
    return Array(waiting.prefix(count))
  }

  mutating func endGroup() {
    running -= 1
    isBehind = isBehind && !waiting.isEmpty
  }
}
