/// A number with a unit, such as `5M`, `5 MB/s`, `1.5 s` or `7 days`. `ValueFormat` uses it to read times,
/// sizes and rates. The amount is always finite and never negative.
struct Quantity {
  private static let secondsPerUnit: [(names: [String], seconds: Double)] = [
    (["ms", "msec", "millisecond", "milliseconds"], 0.001), (["s", "sec", "secs", "second", "seconds"], 1),
    (["m", "min", "mins", "minute", "minutes"], 60), (["h", "hr", "hour", "hours"], 3600),
    (["d", "day", "days"], 86400), (["w", "week", "weeks"], 7 * 86400),
  ]

  let amount: Double
  /// The text after the number, without white space and in its original letter case. It may be empty.
  let unit: String

  /// Splits `text` into a number and a unit. Returns nil unless it starts with a number that is not negative.
  ///
  /// A comma could be a decimal point or a thousands separator, so it is left in the unit, which is then
  /// invalid.
  init?(_ text: String) {
    let whole: Double? = text.allSatisfy { "0123456789.eE+".contains($0) } ? Double(text) : nil
    let digits: Substring = text.prefix { "0123456789.".contains($0) }
    guard let amount = whole ?? Double(digits), amount.isFinite else { return nil }
    self.amount = amount
    unit = whole == nil ? text.dropFirst(digits.count).filter { !$0.isWhitespace } : ""
  }

  /// The quantity in seconds, or nil if the unit is not a unit of time.
  var seconds: Double? {
    Self.secondsPerUnit.first { $0.names.contains(unit.lowercased()) }.map { $0.seconds * amount }
  }

  /// Whether the unit is like `Mb`, which formally means megabits but is often written for megabytes.
  var isBitsOrBytes: Bool {
    let size: Substring = unit.prefix { $0 != "/" }
    return size.count == 2 && size.first?.isUppercase == true && size.last == "b"
  }

  /// The quantity in bytes, or nil if the unit is not a unit of size. Sizes are not given in bits, so `Gb`
  /// counts as gigabytes.
  var bytes: Double? {
    let (scale, rest) = splitPrefix()
    return ["", "b", "byte", "bytes"].contains(rest) ? amount * scale : nil
  }

  /// The quantity in bytes a second, or nil if the unit is not a unit of rate. `Mbit/s` and `Mbps` count
  /// bits, while `MB/s`, `MBps` and `M` count bytes.
  var bytesPerSecond: Double? {
    let (scale, baseUnit) = splitPrefix()
    var rest: Substring = baseUnit
    if rest == "bps" { return amount * scale / (unit.hasSuffix("Bps") ? 1 : 8) }
    for suffix in ["/s", "/sec", "/second"] where rest.hasSuffix(suffix) { rest.removeLast(suffix.count) }
    if rest == "bit" || rest == "bits" { return amount * scale / 8 }
    return ["", "b", "byte", "bytes"].contains(rest) ? amount * scale : nil
  }

  /// Returns the multiplier of the unit's prefix, such as `k` or `Mi`, and the rest of the unit in lower
  /// case.
  private func splitPrefix() -> (scale: Double, rest: Substring) {
    var rest: Substring = unit.lowercased()[...]
    guard let letter = rest.first, let power = Array("kmgt").firstIndex(of: letter) else { return (1, rest) }
    rest.removeFirst()
    let base: Double = rest.first == "i" ? 1024 : 1000
    if base == 1024 { rest.removeFirst() }
    return ((0...power).reduce(1) { scale, _ in scale * base }, rest)
  }
}
