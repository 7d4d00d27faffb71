/// Items that wait for work on the disk. Those that come while the threads are busy form the next group.
struct WorkQueue: Sendable {
  private let width: Int
  private var waiting: ArraySlice<ItemKey> = []
  private var running: Int = 0
  /// From when there is more than one group can take until all that is done.
  private(set) var isBehind: Bool = false

  init(width: Int) { self.width = width }

  mutating func add(_ key: ItemKey) { waiting.append(key) }

  /// Some of its items may have changed or gone since they were added.
  mutating func startGroup() -> [ItemKey]? {
    guard running < width, !waiting.isEmpty else { return nil }
    running += 1
    let count: Int = min((waiting.count + width - 1) / width, OutboxLimits.groupSize)
    isBehind = isBehind || count < waiting.count
    // A slice keeps what was taken from it alive.
    defer { waiting = count == waiting.count ? [] : waiting.dropFirst(count) }
    return Array(waiting.prefix(count))
  }

  mutating func endGroup() {
    running = running - 1
    isBehind = isBehind && !waiting.isEmpty
  }
}
