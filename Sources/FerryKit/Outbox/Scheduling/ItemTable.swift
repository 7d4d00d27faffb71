/// Names an item until it changes or goes. News that comes later under the old key is thereby void.
struct ItemKey: Hashable, Sendable {
  let slot: Int
  /// Rises with each key that is given out.
  let serial: Int
}

/// The items and their timers.
struct ItemTable {
  private static let pageSize: Int = 256

  /// In pages, since a dictionary of such large values, or one array that doubles, would be mostly empty room.
  private var pages: [[OutboxItem]] = []
  /// For each slot. 0 if it is free.
  private var serials: [Int] = []
  private var freeSlots: [Int] = []
  private var slotsByPath: [OutboxPath: Int] = [:]
  private var serial: Int = 0
  private var timers = Heap<ContinuousClock.Instant, ItemKey>()

  var nextTimer: ContinuousClock.Instant? { timers.lowestRank }

  /// Oldest first.
  var keys: [ItemKey] {
    slotsByPath.values.map { ItemKey(slot: $0, serial: serials[$0]) }.sorted { $0.serial < $1.serial }
  }

  func key(of path: OutboxPath) -> ItemKey? {
    slotsByPath[path].map { ItemKey(slot: $0, serial: serials[$0]) }
  }

  func contains(_ key: ItemKey) -> Bool { key.slot < serials.count && serials[key.slot] == key.serial }

  /// The table must contain `key`.
  subscript(key: ItemKey) -> OutboxItem {
    _read { yield pages[key.slot / Self.pageSize][key.slot % Self.pageSize] }
    _modify { yield &pages[key.slot / Self.pageSize][key.slot % Self.pageSize] }
  }

  mutating func insert(_ item: OutboxItem) -> ItemKey {
    let key = ItemKey(slot: freeSlots.popLast() ?? serials.count, serial: 0)
    if key.slot < serials.count {
      self[key] = item
    } else {
      if serials.count.isMultiple(of: Self.pageSize) { pages.append([]) }
      pages[pages.count - 1].append(item)
      serials.append(0)
    }
    slotsByPath[item.path] = key.slot
    return renew(key)
  }

  mutating func renew(_ key: ItemKey) -> ItemKey {
    serial += 1
    serials[key.slot] = serial
    self[key].due = nil
    return ItemKey(slot: key.slot, serial: serial)
  }

  mutating func remove(_ key: ItemKey) {
    slotsByPath[self[key].path] = nil
    serials[key.slot] = 0
    freeSlots.append(key.slot)
    // Collections never shrink by themselves.
    if slotsByPath.isEmpty { self = ItemTable(serial: serial) }
  }

  /// An item has one timer, and the earliest time counts.
  mutating func setTimer(for key: ItemKey, at time: ContinuousClock.Instant) {
    guard self[key].due.map({ time < $0 }) ?? true else { return }
    self[key].due = time
    timers.insert(key, rank: time)
  }

  mutating func popTimer(dueBy now: ContinuousClock.Instant) -> ItemKey? {
    while let time = nextTimer, time <= now, let key = timers.popLowest() {
      guard contains(key), self[key].due == time else { continue }
      self[key].due = nil
      return key
    }
    return nil
  }
}

extension ItemTable {
  fileprivate init(serial: Int) { self.serial = serial }
}
