/// Returns a duration in at most six characters, such as `0:06`, `59:59`, `3h05m` or `12d`.
package func formattedTime(seconds: Double) -> String {
  let whole = Int(min(max(seconds, 0), 999 * 86400))
  if whole < 3600 { return "\(whole / 60):\(twoDigits(whole % 60))" }
  return whole < 100 * 3600 ? "\(whole / 3600)h\(twoDigits(whole / 60 % 60))m" : "\(whole / 86400)d"
}

/// Returns `count` with the singular or plural of `noun`, such as `1 item` or `2 items`.
package func counted(_ count: Int, _ noun: String) -> String { "\(count) \(noun)\(count == 1 ? "" : "s")" }

private func twoDigits(_ number: Int) -> String { number < 10 ? "0\(number)" : "\(number)" }
