/// Tracks which positions of a `RangeLine` are missing, and holds pieces that arrive early until all before
/// them have arrived.
///
/// `RangeScheduler` owns it. Early pieces never take more than `SchedulerLimits.window` bytes.
struct ReorderBuffer<Piece> {
  private(set) var missing: RangeSet<Int64>
  private let length: Int64
  /// The pieces that have not been taken, in descending order of position, so that the next piece is the
  /// last.
  private var waiting: [(positions: Range<Int64>, piece: Piece, cost: Int64)] = []
  private var cost: Int64 = 0
  private var handedOn: Int64 = 0

  init(length: Int64) {
    self.length = length
    missing = RangeSet(0..<length)
  }

  /// The first missing position, or the line's length if nothing is missing.
  var head: Int64 { missing.ranges.first?.lowerBound ?? length }
  var isFinished: Bool { missing.isEmpty && waiting.isEmpty }

  func lacks(anyOf positions: Range<Int64>) -> Bool { missing.ranges.contains { $0.overlaps(positions) } }

  /// Stores a piece of `size` bytes. Returns false, without storing it, if it has nothing new or there is no
  /// room.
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

  /// Removes and returns the next piece in order, with the positions that no earlier piece covered. Returns
  /// nil if that piece has not arrived.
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
