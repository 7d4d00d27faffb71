/// Scattered ranges of content laid end to end, so that `RangeScheduler` can treat them as one range.
///
/// An *offset* counts bytes in the content. A *position* counts bytes along the line, without the gaps.
struct RangeLine: Sendable {
  private let ranges: [Range<Int64>]
  /// The position at which each range starts, followed by the length of the line.
  private let starts: [Int64]

  /// Creates a line from `ranges`, which must ascend and must not be empty ranges.
  init(_ ranges: [Range<Int64>]) {
    self.ranges = ranges
    starts = ranges.reduce(into: [0]) { $0.append($0[$0.count - 1] + Int64($1.count)) }
  }

  var length: Int64 { starts[ranges.count] }

  /// Returns the number of the line's bytes that lie before the content offset `offset`.
  func position(of offset: Int64) -> Int64 {
    let index: Int = firstIndex { ranges[$0].upperBound > offset }
    return starts[index] + (index < ranges.count ? max(offset - ranges[index].lowerBound, 0) : 0)
  }

  func positions(of range: Range<Int64>) -> Range<Int64> {
    position(of: range.lowerBound)..<position(of: range.upperBound)
  }

  /// Returns the content offset at `position`, which must be less than `length`.
  func offset(at position: Int64) -> Int64 {
    let index: Int = index(at: position)
    return ranges[index].lowerBound + position - starts[index]
  }

  /// Returns the content ranges that `positions` covers, or only the first `limit` of them.
  func ranges(at positions: Range<Int64>, limit: Int = .max) -> [Range<Int64>] {
    guard !positions.isEmpty else { return [] }
    let span: Range<Int64> = offset(at: positions.lowerBound)..<offset(at: positions.upperBound - 1) + 1
    let indices: ClosedRange<Int> = index(at: positions.lowerBound)...index(at: positions.upperBound - 1)
    return ranges[indices].prefix(limit).map { $0.clamped(to: span) }
  }

  private func index(at position: Int64) -> Int { firstIndex { starts[$0 + 1] > position } }

  /// Returns the first index of `ranges` for which `isPast` is true, by binary search.
  private func firstIndex(where isPast: (Int) -> Bool) -> Int {
    var low: Int = 0
    var high: Int = ranges.count
    while low < high {
      let middle: Int = (low + high) / 2
      if isPast(middle) { high = middle } else { low = middle + 1 }
    }
    return low
  }
}
