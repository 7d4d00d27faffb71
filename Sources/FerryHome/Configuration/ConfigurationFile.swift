import NearbyPlatform

/// The settings that one file makes.
struct ConfigurationFile {
  static let formatVersion: Int = 1
  private static let sizeLimit: Int = 1 << 20

  private let path: LocalPath
  private let entries: [ConfigurationParser.Entry]

  /// Nil when there is no such file.
  init?(at path: LocalPath) throws(ConfigurationError) {
    guard let bytes = try Self.bytes(at: path) else { return nil }
    self.path = path
    entries = try ConfigurationParser.entries(in: bytes, of: path)
    try checkVersion()
  }

  /// What can be made out of a file that does not parse. Nil if it cannot be read, or is in another format.
  init?(salvaging path: LocalPath) {
    guard let bytes = try? Self.bytes(at: path) else { return nil }
    self.path = path
    // Bytes that are not UTF-8, as in a comment in a legacy encoding, spoil only their own characters.
    let text: [Unicode.Scalar] =
      (try? decodedText(bytes, of: path)) ?? Array(String(decoding: bytes, as: UTF8.self).unicodeScalars)
    entries = ConfigurationParser.salvagedEntries(in: text, of: path)
    guard (try? checkVersion()) != nil else { return nil }
  }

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

  /// Returns a warning for each key that is not a setting, each doubtful value and, if it `isTolerant`, each bad one.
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

  func sets(_ key: String) -> Bool {
    entries.contains { Self.folded($0.key) == Self.folded(key) && $0.value != .null }
  }

  /// This comes before the keys, because a newer format may spell them all differently.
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

  /// `on-conflict`, `on_conflict` and `onConflict` are one key.
  static func folded(_ key: String) -> String {
    key.lowercased().filter { $0 != "-" && $0 != "_" && !$0.isWhitespace }
  }
}
