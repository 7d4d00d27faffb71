extension [Range<Int64>] {
  /// Appends `range`, which must lie after every range in the array, and merges it with the last if they
  /// touch.
  package mutating func extend(with range: Range<Int64>) {
    guard !range.isEmpty else { return }
    if let last, last.upperBound == range.lowerBound {
      self[count - 1] = last.lowerBound..<range.upperBound
    } else {
      append(range)
    }
  }

  package var totalLength: Int64 { reduce(0) { $0 + Int64($1.count) } }
}
