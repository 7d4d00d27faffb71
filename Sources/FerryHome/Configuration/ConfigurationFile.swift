import NearbyPlatform

/// A parsed configuration file, whose entries `Configuration` applies to the settings. Its `version` key has
/// been checked, but its other values are validated only by `apply`.
struct ConfigurationFile {
  static let formatVersion: Int = 1
  private static let sizeLimit: Int = 1 << 20

  private let path: LocalPath
  private let entries: [ConfigurationParser.Entry]

  /// Reads and parses the file at `path`. Returns nil if there is no such file.
  init?(at path: LocalPath) throws(ConfigurationError) {
    guard let bytes = try Self.bytes(at: path) else { return nil }
    self.path = path
    entries = try ConfigurationParser.entries(in: bytes, of: path)
    try checkVersion()
  }

  /// Recovers the valid entries of a file that has syntax errors. Returns nil if the file cannot be read, or
  /// has an unsupported `version`.
  init?(salvaging path: LocalPath) {
    guard let bytes = try? Self.bytes(at: path) else { return nil }
    self.path = path
    // Lossy decoding keeps the rest of the file usable when, say, one comment is in a legacy encoding.
    let text: [Unicode.Scalar] =
      (try? decodedText(bytes, of: path)) ?? Array(String(decoding: bytes, as: UTF8.self).unicodeScalars)
    entries = ConfigurationParser.salvagedEntries(in: text, of: path)
    guard (try? checkVersion()) != nil else { return nil }
  }

  /// Returns the content of the file at `path`, or nil if it does not exist. Throws if it is over 1 MiB.
  static func bytes(at path: LocalPath) throws(ConfigurationError) -> [UInt8]? {
    let bytes: [UInt8]?
    do {
      guard let input = try Input.file(at: path) else { return nil }
      bytes = try input.readToEnd(atMost: Self.sizeLimit)
    } catch {
      throw ConfigurationError("\(error). Repair it, or name another configuration file with --config.")
    }
    guard let bytes else {
      throw ConfigurationError("\(path) is over 1 MiB, so it is not a configuration file.")
    }
    return bytes
  }

  /// Applies the file's entries to `settings`, and returns warnings about unknown keys and suspicious values.
  /// An invalid value throws, unless `isTolerant` is true, which makes it another warning.
  func apply(to settings: inout Settings, userHome: LocalPath?, isTolerant: Bool) throws(ConfigurationError)
    -> [String]
  {
    let base = PathBase(userHome: userHome, folder: path.parent)
    var earlier: [String: ConfigurationParser.Entry] = [:]
    var warnings: [String] = []
    for entry in entries where Self.folded(entry.key) != "version" {
      let key: String = Self.folded(entry.key)
      guard let setting = Setting.all.first(where: { Self.folded($0.key) == key }) else {
        let guess: String? = closestMatch(to: entry.key, among: Setting.all.map(\.key))
        let advice: String = guess.map { "Did you mean \"\($0)\"?" } ?? "`ferry config` lists the keys."
        warnings.append("\(place(of: entry)): unknown key, ignored. \(advice)")
        continue
      }
      do throws(ConfigurationError) {
        if let first = earlier.updateValue(entry, forKey: key), first.value != entry.value {
          throw ConfigurationError("line \(first.line) sets it differently. Keep one of the two.")
        }
        guard let value = entry.value else { throw ConfigurationError("it takes a plain value, not { }.") }
        guard value != .null else { continue }
        try setting.apply(value, base, &settings)
        if let doubt = setting.doubt(value, settings) { warnings.append("\(place(of: entry)): \(doubt)") }
      } catch {
        guard isTolerant else { throw error.at(place(of: entry)) }
        warnings.append(error.at(place(of: entry)).description)
      }
    }
    return warnings
  }

  /// Returns whether the file gives `key` a value other than `null`.
  func sets(_ key: String) -> Bool {
    entries.contains { Self.folded($0.key) == Self.folded(key) && $0.value != .null }
  }

  /// Throws if the file declares an unsupported format version. The version is checked before any other key,
  /// because a newer format may spell every key differently.
  private func checkVersion() throws(ConfigurationError) {
    for entry in entries where Self.folded(entry.key) == "version" { try checkVersion(entry) }
  }

  private func checkVersion(_ entry: ConfigurationParser.Entry) throws(ConfigurationError) {
    let version: Double? = entry.value?.word.flatMap { Double($0) }
    if entry.value == .null || version == Double(Self.formatVersion) { return }
    let advice: String =
      (version ?? 0) > Double(Self.formatVersion)
      ? "The file is for a newer one: upgrade Ferry." : "Write \(Self.formatVersion)."
    throw ConfigurationError("this Ferry reads format \(Self.formatVersion). \(advice)").at(place(of: entry))
  }

  private func place(of entry: ConfigurationParser.Entry) -> String {
    "\(path), line \(entry.line), \"\(printable(entry.key))\""
  }

  /// Returns the form in which keys are compared, so that `on-conflict`, `on_conflict` and `onConflict` are
  /// equal.
  static func folded(_ key: String) -> String {
    key.lowercased().filter { $0 != "-" && $0 != "_" && !$0.isWhitespace }
  }
}
