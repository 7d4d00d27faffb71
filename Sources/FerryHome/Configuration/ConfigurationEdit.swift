import NearbyPlatform

/// Changes one setting in a configuration file, and keeps its other keys, its comments and its layout.
package struct ConfigurationEdit: Sendable {
  private let key: String
  private let value: SettingValue

  package init(setting key: String, to value: SettingValue) {
    self.key = key
    self.value = value
  }

  /// Blocks. The file is replaced whole, or left alone if it or the value is bad. A link to it stays a link.
  package func save(in settings: Settings) throws {
    let file: LocalPath = (try? settings.configFile.resolved()) ?? settings.configFile
    var trial: Settings = settings
    try Setting.all.first { $0.key == key }?.apply(
      value, PathBase(userHome: nil, folder: file.parent), &trial)
    let text: [UInt8] = try applied(to: try ConfigurationFile.bytes(at: file) ?? [], of: file)

    let folder = try Directory(creating: file.parent)
    let draft: [UInt8] = Array(".config-\(UInt32.random(in: 0 ... .max))".utf8)
    // The file may hold a PIN.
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

  /// The result is UTF-8, whatever `bytes` were.
  func applied(to bytes: [UInt8], of file: LocalPath) throws(ConfigurationError) -> [UInt8] {
    var text: [Unicode.Scalar] = try decodedText(bytes, of: file)
    let (entries, start): ([ConfigurationParser.Entry], Int?) = try ConfigurationParser.object(
      in: text, of: file)
    let places: [Range<Int>] = entries.filter {
      ConfigurationFile.folded($0.key) == ConfigurationFile.folded(key)
    }.map(\.place)
    for place in places.reversed() { text.replaceSubrange(place, with: value.json.unicodeScalars) }
    if places.isEmpty {
      let member: String = "\n  \"\(key)\": \(value.json)" + (entries.isEmpty ? "\n" : ",")
      if let start {
        text.insert(contentsOf: member.unicodeScalars, at: start)
      } else {
        text += "\(text.last ?? "\n" == "\n" ? "" : "\n"){\(member)}\n".unicodeScalars
      }
    }
    return Array(String(String.UnicodeScalarView(text)).utf8)
  }
}
