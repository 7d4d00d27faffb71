import NearbyPlatform

/// The folders against which `~` and relative paths in a setting are resolved.
package struct PathBase: Sendable {
  let userHome: LocalPath?
  /// The base of relative paths: the configuration file's folder, or the current folder for a flag or a
  /// variable.
  let folder: LocalPath

  package static var ofThisProcess: PathBase {
    PathBase(
      userHome: ThisProcess.environment["HOME"].map(LocalPath.init(bytes:)),
      folder: ThisProcess.currentDirectory)
  }
}

extension ValueFormat<LocalPath> {
  /// The format of a path. The result is absolute: a leading `~` or `$HOME` is expanded, and a relative path
  /// is resolved against the `PathBase`.
  package static let path = ValueFormat(
    read: { (value, base) throws(ConfigurationError) in
      guard case .text(let bytes) = value, value.word != "", !bytes.contains(0) else {
        throw ConfigurationError("\(value.json) is not a path.")
      }
      let path = LocalPath(bytes: bytes)
      var parts: [ArraySlice<UInt8>] = path.components
      var start: LocalPath = path.isAbsolute ? "/" : base.folder
      let first: String = path.isAbsolute ? "" : String(decoding: parts.first ?? [], as: UTF8.self)
      if ["~", "$HOME", "${HOME}"].contains(first), let home = base.userHome {
        start = home
        parts.removeFirst()
      } else if first.first.map({ "~$%".contains($0) || $0.isWhitespace }) == true || first.contains(":\\") {
        // As a relative path, `~bob/in` or `C:\in` would silently create a folder with an odd name.
        throw ConfigurationError("\(value.json) is not a path that starts with /, ~/, ./ or a folder's name.")
      }
      return parts.filter { $0 != [UInt8(ascii: ".")] }.reduce(start) { $0.appending($1) }
    }, write: { .text($0.bytes) },
    doubt: { written, path in
      guard !String(decoding: path.name, as: UTF8.self).hasUnseenCharacter else {
        return "a folder whose name has a character that cannot be seen."
      }
      return literalReading(of: written).map { "the folder \(path). \($0)" }
    })

  /// Returns advice if the path `written` resembles something else: a word like "off", a URL or a variable.
  /// Ferry takes all of these literally.
  private static func literalReading(of written: String) -> String? {
    if ["off", "no", "none", "false", "never", "null", "disabled"].contains(written.lowercased()) {
      return "It cannot be turned off. If you mean that folder, write \"./\(written)\"."
    }
    let parts: [Substring] = written.split(separator: "/")
    if !written.hasPrefix("/"), parts.count > 1, parts[0].hasSuffix(":") {
      return "Write a path on this machine, such as \"/srv/in\", and not a URL or a host."
    }
    // The first character is skipped, because `path` has already expanded or refused a leading variable.
    let rest: Substring = written.dropFirst()
    let hasVariable: Bool = zip(rest, rest.dropFirst()).contains { character, next in
      character == "$" && (next.isLetter || next == "{")
    }
    return hasVariable ? "Only ~ and $HOME at the start are replaced, so write the rest out." : nil
  }
}
