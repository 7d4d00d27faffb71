/// The limits on the size and number of the offers that a `DeviceQueue` forms.
enum QueueLimits {
  /// The upper bounds of small, medium and large items. An item may start while fewer than `offers` offers to
  /// its device are running, so large items can never use up the slots of small items.
  static let sizeClasses: [(bytes: Int64, entries: Int, offers: Int)] = [
    (1 << 20, 100, 12), (16 << 20, 1000, 8), (.max, .max, 4),
  ]
  static let entriesPerOffer: Int = 5000
  /// The number of items that all running offers to one device may hold. An offer of up to `fewItems` items
  /// may go beyond it. Each item takes about 4 kB of memory until its offer ends.
  static let itemsUnderWay: Int = 5000
  /// The number of free item slots below which a long queue waits, instead of forming many small offers.
  static let leastRoom: Int = 1000
  /// The number of items that counts as negligible. An offer of this size may exceed `itemsUnderWay`.
  static let fewItems: Int = 64
}

extension ItemSize {
  /// The index of the item's class in `QueueLimits.sizeClasses`: 0 for small, 1 for medium and 2 for large.
  var sizeClass: Int {
    QueueLimits.sizeClasses.firstIndex { bytes ?? 0 <= $0.bytes && entries <= $0.entries } ?? 0
  }
}
