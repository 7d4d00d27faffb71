import NearbyPlatform

/// A change to one setting in the configuration file. The desktop window uses it to save preferences. The
/// file's other keys, its comments and its layout are kept.
package struct ConfigurationEdit: Sendable {
  private let key: String
  private let value: SettingValue

  package init(setting key: String, to value: SettingValue) {
    self.key = key
    self.value = value
  }

  /// Writes the change to the configuration file of `settings`, and blocks while doing so.
  ///
  /// The file is replaced atomically, and is left untouched if it does not parse or the value is invalid. If
  /// the file is a symlink, its target is replaced.
  package func save(in settings: Settings) throws {
    let file: LocalPath = (try? settings.configFile.resolved()) ?? settings.configFile
    // Applying the value to a copy of the settings validates it before anything is written.
    var trial: Settings = settings
    try Setting.all.first { $0.key == key }?.apply(
      value, PathBase(userHome: nil, folder: file.parent), &trial)
    let text: [UInt8] = try applied(to: try ConfigurationFile.bytes(at: file) ?? [], of: file)

    let folder = try Directory(creating: file.parent)
    let draft: [UInt8] = Array(".config-\(UInt32.random(in: 0 ... .max))".utf8)
    // The new file keeps the old file's permissions, because it may hold a PIN.
    let output: File = try folder.createFile(
      draft, permissions: try folder.status(of: file.name)?.permissions ?? 0o666)
    do {
      try text.withUnsafeBytes { try output.write($0, at: 0) }
      try output.flush()
      try folder.rename(draft, to: file.name, in: folder, replacing: true)
    } catch {
      try? folder.remove(draft)
      throw error
    }
  }

  /// Returns the file content `bytes` with the setting replaced or added. The result is always UTF-8.
  func applied(to bytes: [UInt8], of file: LocalPath) throws(ConfigurationError) -> [UInt8] {
    var text: [Unicode.Scalar] = try decodedText(bytes, of: file)
    let (entries, start) = try ConfigurationParser.object(in: text, of: file)
    let places: [Range<Int>] = entries.filter {
      ConfigurationFile.folded($0.key) == ConfigurationFile.folded(key)
    }.map(\.place)
    for place in places.reversed() { text.replaceSubrange(place, with: value.json.unicodeScalars) }
    if places.isEmpty {
      let member: String = "\n  \"\(key)\": \(value.json)" + (entries.isEmpty ? "\n" : ",")
      if let start {
        text.insert(contentsOf: member.unicodeScalars, at: start)
      } else {
        if let last = text.last, last != "\n" { text.append("\n") }
        text += "{\(member)}\n".unicodeScalars
      }
    }
    return Array(String(String.UnicodeScalarView(text)).utf8)
  }
}
