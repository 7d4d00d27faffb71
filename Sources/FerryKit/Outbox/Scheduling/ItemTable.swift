/// Identifies an item in an `ItemTable` until the item changes or is removed. A result that arrives later
/// under the old key is recognised as stale and ignored.
struct ItemKey: Hashable, Sendable {
  let slot: Int
  /// A number that rises with each key that the table issues, and distinguishes keys of the same slot.
  let serial: Int
}

/// Stores the items of `OutboxScheduler`, with one timer for each item.
///
/// Items are found by path or by `ItemKey`. Only an item's latest key is valid, and serial numbers are never
/// reused.
struct ItemTable {
  private static let pageSize: Int = 256

  /// The items, in pages of a fixed size. A dictionary of such large values, or one array that doubles, would
  /// waste much of its memory.
  private var pages: [[OutboxItem]] = []
  /// The serial number of each slot's valid key, or 0 for a free slot.
  private var serials: [Int] = []
  private var freeSlots: [Int] = []
  private var slotsByPath: [OutboxPath: Int] = [:]
  private var serial: Int = 0
  private var timers = Heap<ContinuousClock.Instant, ItemKey>()

  var nextTimer: ContinuousClock.Instant? { timers.lowestRank }

  /// The keys of all items, in the order in which they were issued.
  var keys: [ItemKey] {
    slotsByPath.values.map { ItemKey(slot: $0, serial: serials[$0]) }.sorted { $0.serial < $1.serial }
  }

  func key(of path: OutboxPath) -> ItemKey? {
    slotsByPath[path].map { ItemKey(slot: $0, serial: serials[$0]) }
  }

  func contains(_ key: ItemKey) -> Bool { key.slot < serials.count && serials[key.slot] == key.serial }

  /// Accesses the item for a key, which must be valid.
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

  /// Returns a new key for an item, which invalidates the old key and clears the item's timer.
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
    // Swift's collections never shrink, so an empty table is replaced to release its memory.
    if slotsByPath.isEmpty { self = ItemTable(serial: serial) }
  }

  /// Sets the item's timer, unless the timer is already set to an earlier time.
  mutating func setTimer(for key: ItemKey, at time: ContinuousClock.Instant) {
    guard self[key].due.map({ time < $0 }) ?? true else { return }
    self[key].due = time
    timers.insert(key, rank: time)
  }

  /// Clears the earliest timer that is due and returns its item's key, or returns nil if no timer is due.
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
