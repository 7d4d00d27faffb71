/// Knows what is missing of a line, and keeps pieces that come early until all before them have come.
struct ReorderBuffer<Piece> {
  private(set) var missing: RangeSet<Int64>
  private let length: Int64
  /// Descending, so that the next is the last.
  private var waiting: [(positions: Range<Int64>, piece: Piece, cost: Int64)] = []
  private var cost: Int64 = 0
  private var handedOn: Int64 = 0

  init(length: Int64) {
    self.length = length
    missing = RangeSet(0..<length)
  }

  /// The first position that is missing.
  var head: Int64 { missing.ranges.first?.lowerBound ?? length }
  var isFinished: Bool { missing.isEmpty && waiting.isEmpty }

  func lacks(anyOf positions: Range<Int64>) -> Bool { missing.ranges.contains { $0.overlaps(positions) } }

  /// Returns whether the piece, of `size` bytes, is kept. It is not if it brings nothing new or there is no room.
  mutating func insert(_ piece: Piece, size: Int, at positions: Range<Int64>) -> Bool {
    let price = Int64(size) + SchedulerLimits.pieceOverhead
    guard lacks(anyOf: positions), positions.lowerBound <= head || cost + price <= SchedulerLimits.window
    else { return false }
    let place: Int? = waiting.lastIndex { $0.positions.lowerBound > positions.lowerBound }
    waiting.insert((positions, piece, price), at: place.map { $0 + 1 } ?? 0)
    cost += price
    missing.remove(contentsOf: positions)
    return true
  }

  /// Stops waiting for `positions`.
  mutating func forgo(_ positions: Range<Int64>) { missing.remove(contentsOf: positions) }

  /// The next piece in order, and the part of it that no earlier one covered.
  mutating func take() -> (positions: Range<Int64>, piece: Piece)? {
    while let next = waiting.last, next.positions.lowerBound <= head {
      waiting.removeLast()
      cost -= next.cost
      let fresh: Range<Int64> = next.positions.clamped(to: handedOn..<length)
      guard !fresh.isEmpty else { continue }
      handedOn = fresh.upperBound
      return (fresh, next.piece)
    }
    return nil
  }
}
