/// Scattered ranges of content laid end to end, so that any run of them is one range of positions.
struct RangeLine: Sendable {
  private let ranges: [Range<Int64>]
  /// The position of each range, and then the length of the line.
  private let starts: [Int64]

  /// `ranges` ascend, and none is empty.
  init(_ ranges: [Range<Int64>]) {
    self.ranges = ranges
    starts = ranges.reduce(into: [0]) { $0.append($0[$0.count - 1] + Int64($1.count)) }
  }

  var length: Int64 { starts[ranges.count] }

  /// How much of the line lies before `offset`.
  func position(of offset: Int64) -> Int64 {
    let index: Int = firstIndex { ranges[$0].upperBound > offset }
    return starts[index] + (index < ranges.count ? max(offset - ranges[index].lowerBound, 0) : 0)
  }

  func positions(of range: Range<Int64>) -> Range<Int64> {
    position(of: range.lowerBound)..<position(of: range.upperBound)
  }

  /// `position` must be less than `length`.
  func offset(at position: Int64) -> Int64 {
    let index: Int = index(at: position)
    return ranges[index].lowerBound + position - starts[index]
  }

  /// The content at `positions`, in at most `limit` ranges.
  func ranges(at positions: Range<Int64>, limit: Int = .max) -> [Range<Int64>] {
    guard !positions.isEmpty else { return [] }
    let span: Range<Int64> = offset(at: positions.lowerBound)..<offset(at: positions.upperBound - 1) + 1
    let indices: ClosedRange<Int> = index(at: positions.lowerBound)...index(at: positions.upperBound - 1)
    return ranges[indices].prefix(limit).map { $0.clamped(to: span) }
  }

  private func index(at position: Int64) -> Int { firstIndex { starts[$0 + 1] > position } }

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
