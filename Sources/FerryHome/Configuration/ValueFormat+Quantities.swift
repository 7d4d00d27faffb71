extension ValueFormat<Duration> {
  /// The format of a time that must have a unit, unless it is zero. A bare number is refused, because 7 could
  /// mean days and 50 could mean milliseconds.
  package static let duration: ValueFormat = time(
    "a time with its unit, such as \"50 ms\", \"2 s\" or \"7 days\""
  ) {
    $0.amount == 0 && $0.unit.isEmpty ? 0 : $0.seconds
  }

  /// The format of a time in which a bare number means seconds.
  package static let seconds: ValueFormat = time("a number of seconds, or a time such as \"2 min\"") {
    $0.unit.isEmpty ? $0.amount : $0.seconds
  }

  /// Returns a format for durations, in which `seconds` interprets the written quantity. Times are rounded to
  /// milliseconds and capped at a century, so that they cannot overflow.
  private static func time(_ expectation: String, seconds: @escaping @Sendable (Quantity) -> Double?)
    -> ValueFormat
  {
    let century: Double = 100 * 365 * 86400
    return ValueFormat(expectation) { duration in
      let total = Int((duration / .milliseconds(1)).rounded())
      let units: [(name: String, size: Int)] = [
        ("d", 86_400_000), ("h", 3_600_000), ("min", 60000), ("s", 1000),
      ]
      let unit: (name: String, size: Int) = units.first { total > 0 && total % $0.size == 0 } ?? ("ms", 1)
      return SettingValue("\(total / unit.size) \(unit.name)")
    } read: {
      guard let quantity = $0.word.flatMap(Quantity.init), let total = seconds(quantity) else { return nil }
      return .milliseconds(Int((min(total, century) * 1000).rounded()))
    }
  }
}

extension ValueFormat<Duration?> {
  /// The format of how long files are kept before they are deleted, in which nil means for ever. A wrong
  /// guess would delete files, so the ambiguous values `0`, `never` and `6 m` are refused.
  static let lifetime = ValueFormat(
    read: { (value, base) throws(ConfigurationError) in
      if value.turnsLimitOff || value.word?.lowercased() == "forever" { return nil }
      let quantity: Quantity? = value.word.flatMap(Quantity.init)
      guard quantity?.unit.lowercased() != "m" else {
        throw ConfigurationError(
          "\(value.json) could be minutes or months. Write it like \"5 min\" or \"90 days\".")
      }
      guard quantity?.unit != "" || quantity?.amount != 0, value.word?.lowercased() != "never" else {
        throw ConfigurationError(
          "\(value.word ?? "") could mean not at all or for ever. Write \"0 s\" or \"off\".")
      }
      return try ValueFormat<Duration>.duration.read(value, base)
    }, write: { $0.map(ValueFormat<Duration>.duration.write) ?? SettingValue("off") })
}

extension ValueFormat<Int64?> {
  /// The format of a rate limit in bytes a second. Zero and "off" are read as nil, which means no limit.
  static let rate = ValueFormat(
    read: { (value, _) throws(ConfigurationError) in
      if value.turnsLimitOff { return nil }
      let quantity: Quantity? = value.word.flatMap(Quantity.init)
      guard quantity?.isBitsOrBytes != true else {
        throw ConfigurationError(
          "\(value.json) could be bits or bytes. Write it like \"5 MB/s\" or \"40 Mbit/s\".")
      }
      guard let rate = quantity?.bytesPerSecond.flatMap({ Int64(exactly: $0.rounded(.up)) }) else {
        throw ConfigurationError(
          "\(value.json) is not a rate such as \"500k\", \"1.5M\", \"5 MB/s\" or \"off\".")
      }
      return rate == 0 ? nil : rate
    }, write: { $0.map { .number("\($0)") } ?? SettingValue("off") },
    doubt: { written, rate in
      guard let rate, rate < 10_000, Quantity(written)?.unit == "" else { return nil }
      return "\(rate) bytes a second. Give a unit, as in \"\(written) MB/s\" or \"\(written) kB/s\"."
    })

  /// The format of a size in bytes. "off" is read as nil, which means no limit.
  package static let size = ValueFormat(
    read: { (value, _) throws(ConfigurationError) in
      if value.turnsLimitOff { return nil }
      guard let size = value.word.flatMap(Quantity.init)?.bytes.flatMap({ Int64(exactly: $0.rounded()) })
      else {
        throw ConfigurationError(
          "\(value.json) is not a size such as \"500 MB\", \"1.5 GB\", \"2 GiB\" or \"off\".")
      }
      return size
    }, write: { $0.map { .number("\($0)") } ?? SettingValue("off") },
    doubt: { written, size in
      guard let size, (1..<10_000).contains(size), Quantity(written)?.unit == "" else { return nil }
      return "\(size) bytes. Give a unit, as in \"\(written) GB\" or \"\(written) MB\"."
    })
}

extension SettingValue {
  /// Whether the value is `false`, empty, or a word that means no limit, such as "off".
  fileprivate var turnsLimitOff: Bool {
    self == .flag(false) || ["", "off", "none", "unlimited"].contains(word?.lowercased())
  }
}
