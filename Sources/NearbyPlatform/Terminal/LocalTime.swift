import Glibc

/// A moment as a calendar and a clock in this machine's time zone show it, for the history and for ZIP files.
///
/// It comes from the C library, because FoundationEssentials alone knows no time zone but UTC.
package struct LocalTime {
  private let fields: tm

  /// Nil if the year is too large for the C library.
  package init?(secondsSince1970: Int64) {
    var moment = time_t(clamping: secondsSince1970)
    var fields = tm()
    tzset()
    guard localtime_r(&moment, &fields) != nil else { return nil }
    self.fields = fields
  }

  package var year: Int { Int(fields.tm_year) + 1900 }
  package var month: Int { Int(fields.tm_mon) + 1 }
  package var day: Int { Int(fields.tm_mday) }
  package var hour: Int { Int(fields.tm_hour) }
  package var minute: Int { Int(fields.tm_min) }
  package var second: Int { Int(fields.tm_sec) }

  fileprivate var formatted: String {
    var text = [UInt8](repeating: 0, count: 32)
    let count: Int = withUnsafePointer(to: fields) { strftime(&text, text.count, "%Y-%m-%d %H:%M", $0) }
    return String(decoding: text[..<count], as: UTF8.self)
  }
}

/// Formats a time in this machine's time zone, as in `2026-03-14 09:26`.
package func formattedLocalTime(secondsSince1970: Int64) -> String {
  LocalTime(secondsSince1970: secondsSince1970)?.formatted ?? "?"
}
