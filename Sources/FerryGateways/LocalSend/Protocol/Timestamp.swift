import FoundationEssentials
import NearbyPlatform

extension FileTime {
  /// The seconds since 1970 of the times that can be written with a four-digit year.
  private static let writable: ClosedRange<Int64> = -30_000_000_000...253_402_300_799

  /// Parses an RFC 3339 time from a LocalSend offer, with or without a fraction of a second. Returns nil if
  /// the text is not a time or has no zone. The result is rounded to the microsecond, because a `Date` holds
  /// no more.
  package init?(timestamp: String) {
    let style = Date.ISO8601FormatStyle(includingFractionalSeconds: true)
    guard let date = try? style.parse(timestamp) else { return nil }
    // The seconds are split off first, because a distant year's count of microseconds overflows `Int64`.
    let seconds: Double = date.timeIntervalSince1970.rounded(.down)
    let microseconds = UInt32(((date.timeIntervalSince1970 - seconds) * 1_000_000).rounded())
    self.init(
      seconds: Int64(seconds) + Int64(microseconds / 1_000_000), nanoseconds: microseconds % 1_000_000 * 1000)
  }

  /// The time as RFC 3339 text in UTC, with microseconds, which is the finest precision that every LocalSend
  /// app reads.
  var timestamp: String {
    // `ISO8601FormatStyle` writes at most milliseconds, so the fraction is added here.
    let withoutZone: Substring = date.formatted(.iso8601).dropLast()
    let sixDigits: Substring = String(1_000_000 + nanoseconds / 1000).dropFirst()
    return "\(withoutZone).\(sixDigits)Z"
  }

  /// The time without its fraction of a second, clamped to the years that have four digits.
  private var date: Date {
    Date(timeIntervalSince1970: Double(min(max(seconds, Self.writable.lowerBound), Self.writable.upperBound)))
  }
}
