import NearbyPlatform

extension ValueFormat<[String]> {
  /// The format of a list of exclude patterns. Empty items are removed, so that `--exclude ''` gives an empty
  /// list.
  static let patterns = ValueFormat(
    read: { (value, base) throws(ConfigurationError) in
      var given: SettingValue = value
      if case .list(let items) = value { given = .list(items.filter { $0.word != "" }) }
      return try list.read(given, base).map { absolute($0, from: base) }
    }, write: list.write,
    doubt: { _, patterns in
      let readings: [String] = patterns.compactMap(literalReading)
      return readings.isEmpty ? nil : readings.joined(separator: " Also as ")
    })

  /// Returns `pattern` with a leading `~/`, `$HOME/` or `../` expanded to an absolute path. The code that
  /// matches patterns does not know the folders in `base`.
  private static func absolute(_ pattern: String, from base: PathBase) -> String {
    let starts: [(String, LocalPath?)] = [
      ("~/", base.userHome), ("$HOME/", base.userHome), ("${HOME}/", base.userHome),
      ("../", base.folder.appending("..")),
    ]
    for case (let start, let folder?) in starts where pattern.utf8.starts(with: start.utf8) {
      let path: LocalPath = folder.appending(pattern.utf8.dropFirst(start.utf8.count))
      return String(validating: path.bytes, as: UTF8.self) ?? pattern
    }
    return pattern
  }

  /// Returns a warning's text if `pattern` uses syntax that Ferry takes literally, such as `!` or a comma.
  /// Such a pattern probably matches nothing, so the files that it should exclude would be sent.
  private static func literalReading(of pattern: String) -> String? {
    let shown: String = "\"\(printable(pattern))\""
    if pattern.hasPrefix("!") {
      return "the name \(shown). There is no negation: a pattern can only leave out. "
        + "For a name that starts with !, write \\! instead."
    }
    if pattern.contains(",") || pattern.contains(" *") {
      return "the single pattern \(shown). Give each pattern by itself; braces are not expanded."
    }
    guard pattern.hasPrefix("~"), pattern.dropLast().contains("/") else { return nil }
    return "the path \(shown) inside what is sent. Write the home folder out."
  }
}
