import FoundationEssentials
import NearbyPlatform

extension FileTime {
  /// The times whose year has four digits.
  private static let writable: ClosedRange<Int64> = -30_000_000_000...253_402_300_799

  /// Reads RFC 3339, with any number of fraction digits. Nil for a time that has no zone.
  package init?(timestamp: String) {
    var rest: ArraySlice<UInt8> = Array(timestamp.uppercased().utf8)[...]
    func number(_ width: Int, _ range: ClosedRange<Int>, then separators: String = "") -> Int? {
      let digits: ArraySlice<UInt8> = rest.prefix(width).prefix(while: Self.isDigit)
      rest = rest.dropFirst(width)
      guard digits.count == width, separators.isEmpty || separators.utf8.contains(rest.popFirst() ?? 0),
        let value = Int(String(decoding: digits, as: UTF8.self)), range.contains(value)
      else { return nil }
      return value
    }
    guard let year = number(4, 1...9999, then: "-"), let month = number(2, 1...12, then: "-"),
      let day = number(2, 1...31, then: "T "), let hour = number(2, 0...23, then: ":"),
      let minute = number(2, 0...59, then: ":"), let second = number(2, 0...60)
    else { return nil }

    var fraction: ArraySlice<UInt8> = []
    if rest.first == UInt8(ascii: ".") {
      fraction = rest.dropFirst().prefix(while: Self.isDigit)
      rest = rest.dropFirst(1 + fraction.count)
    }
    var offset: Int = 0
    guard let sign = rest.popFirst(), "Z+-".utf8.contains(sign) else { return nil }
    if sign != UInt8(ascii: "Z") {
      rest.removeAll { $0 == UInt8(ascii: ":") }
      guard let hours = number(2, 0...23), let minutes = number(2, 0...59) else { return nil }
      offset = (hours * 3600 + minutes * 60) * (sign == UInt8(ascii: "-") ? -1 : 1)
    }
    let parts = DateComponents(
      year: year, month: month, day: day, hour: hour, minute: minute, second: second)
    guard rest.isEmpty, let date = Self.calendar(in: .gmt).date(from: parts) else { return nil }
    let nanoseconds: UInt32 = (fraction + repeatElement(UInt8(ascii: "0"), count: 9)).prefix(9)
      .reduce(0) { $0 * 10 + UInt32($1 - UInt8(ascii: "0")) }
    self.init(seconds: Int64(date.timeIntervalSince1970) - Int64(offset), nanoseconds: nanoseconds)
  }

  /// RFC 3339 in UTC, to the microsecond, which is the most that every app reads.
  var timestamp: String {
    let whole: String = date.formatted(.iso8601)
    return "\(whole.dropLast()).\(String(1_000_000 + nanoseconds / 1000).dropFirst())Z"
  }

  /// The whole seconds, within the years that calendars handle.
  var date: Date {
    Date(timeIntervalSince1970: Double(min(max(seconds, Self.writable.lowerBound), Self.writable.upperBound)))
  }

  static func calendar(in zone: TimeZone) -> Calendar {
    var calendar = Calendar(identifier: .gregorian)
    calendar.timeZone = zone
    return calendar
  }

  private static func isDigit(_ byte: UInt8) -> Bool {
    (UInt8(ascii: "0")...UInt8(ascii: "9")).contains(byte)
  }
}
