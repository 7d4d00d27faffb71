/// The part of a response body that an HTTP `Range` header asks for. `DownloadEndpoints` uses it to let a
/// browser resume. The range of a `part` is never empty, and lies within the body.
package enum ByteRange: Equatable {
  case whole
  case part(Range<Int64>)
  case unsatisfiable

  /// Parses `header` for a body of `length` bytes. A header that is missing, is malformed or names several
  /// ranges selects the whole body, as RFC 9110 allows.
  package init(header: String?, length: Int64) {
    self = .whole
    guard let header, header.lowercased().hasPrefix("bytes=") else { return }
    let ends: [ArraySlice<UInt8>] = header.utf8.dropFirst(6).filter { $0 != UInt8(ascii: " ") }
      .split(separator: UInt8(ascii: "-"), omittingEmptySubsequences: false)
    guard ends.count == 2 else { return }
    let range: Range<Int64>
    // The three forms are `-SUFFIX`, `FIRST-` and `FIRST-LAST`, where `LAST` is inclusive.
    switch (Self.number(ends[0]), Self.number(ends[1])) {
    case (nil, let suffix?) where ends[0].isEmpty: range = length - min(suffix, length)..<length
    case (let first?, nil) where ends[1].isEmpty: range = min(first, length)..<length
    case (let first?, let last?) where first <= last: range = min(first, length)..<min(last, length - 1) + 1
    default: return
    }
    self = range.isEmpty ? .unsatisfiable : .part(range)
  }

  /// Parses decimal digits, or returns nil for any other input. A number too large for `Int64` lies beyond
  /// the end of any file, so it is clamped.
  private static func number(_ digits: ArraySlice<UInt8>) -> Int64? {
    guard !digits.isEmpty, digits.allSatisfy((UInt8(ascii: "0")...UInt8(ascii: "9")).contains) else {
      return nil
    }
    return Int64(String(decoding: digits, as: UTF8.self)) ?? .max
  }
}
