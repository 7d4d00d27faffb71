/// The ranges of one request that the sender has yet to answer. The receiver uses it to refuse data that it
/// did not request.
package struct RequestLedger: Sendable {
  private var rest: ArraySlice<Range<Int64>>

  /// Creates a ledger for `ranges`. An empty list means a stream, which may end at any offset.
  package init(_ ranges: [Range<Int64>]) {
    rest = ranges.isEmpty ? [0..<ResourceLimits.contentBytes] : ranges[...]
  }

  package var owed: [Range<Int64>] { Array(rest) }

  /// Accounts for the next `length` bytes, and returns their range in the content. Throws unless they lie
  /// within one requested range and, if `offset` is given, start there.
  @discardableResult
  package mutating func take(_ length: Int, at offset: Int64? = nil) throws(WireError) -> Range<Int64> {
    guard let next = rest.first, length > 0, length <= next.count,
      offset ?? next.lowerBound == next.lowerBound
    else { throw WireError("content arrived that was not requested") }
    let end: Int64 = next.lowerBound + Int64(length)
    if end == next.upperBound { rest.removeFirst() } else { rest[rest.startIndex] = end..<next.upperBound }
    return next.lowerBound..<end
  }
}
