/// Formats a number of bytes for people, in decimal units: `512 B`, `3.4 GB`, `120 MB`.
package func formattedSize(_ bytes: Int64) -> String {
  guard bytes >= 1000 else { return "\(bytes) B" }
  var value = Double(bytes) / 1000
  var units: ArraySlice<String> = ["kB", "MB", "GB", "TB", "PB", "EB"]
  // From 999.5 on, the number would be rounded to 1000, so the next unit is used.
  while value >= 999.5 {
    value /= 1000
    units.removeFirst()
  }
  let tenths = Int((value * 10).rounded())
  let number: String = tenths < 1000 ? "\(tenths / 10).\(tenths % 10)" : "\(Int(value.rounded()))"
  return "\(number) \(units[units.startIndex])"
}
