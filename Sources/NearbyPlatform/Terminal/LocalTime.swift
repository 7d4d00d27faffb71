import Glibc

/// Formats a time in this machine's time zone, as in `2026-03-14 09:26`.
package func formattedLocalTime(secondsSince1970: Int64) -> String {
  var moment = time_t(clamping: secondsSince1970)
  var fields = tm()
  var text: [UInt8] = Array(repeating: 0, count: 32)
  tzset()
  guard localtime_r(&moment, &fields) != nil else { return "?" }
  let count: Int = strftime(&text, text.count, "%Y-%m-%d %H:%M", &fields)
  return String(decoding: text[..<count], as: UTF8.self)
}
