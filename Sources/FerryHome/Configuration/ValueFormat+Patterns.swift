import NearbyPlatform

extension ValueFormat<[String]> {
  /// A list of exclude patterns. An empty one stands for none, so that `--exclude ''` overrules the file.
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

  /// Writes out a path that starts from the user's home or leaves the base folder, since only here are those known.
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

  /// Why a pattern will probably match nothing, so that what it was meant to keep back would go.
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
