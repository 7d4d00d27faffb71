import NearbyPlatform

/// One interpretation of an exclude pattern, as a shell pattern for each component of a path.
/// `ExcludePatterns` creates and applies these values.
struct ExcludePattern: Sendable {
  /// The pattern component `**`, which matches any number of folders.
  static let anyFolders: [UInt8] = Array("**".utf8)

  var parts: [[UInt8]]
  /// Whether the pattern matches only folders, because it ended with `/`.
  let isForFolders: Bool
  /// The path components that are put before every path that is tested against the pattern.
  var prefix: [[UInt8]] = []

  var isAnchored: Bool { parts.first != Self.anyFolders }

  /// The number of leading components that have no wildcard.
  var plainCount: Int { parts.prefix { !$0.contains(where: "*?[".utf8.contains) }.count }

  /// Returns a copy of the pattern that puts `prefix`, instead of its current prefix, before every path that
  /// it tests.
  func after(_ prefix: [[UInt8]]) -> ExcludePattern {
    ExcludePattern(parts: parts, isForFolders: isForFolders, prefix: prefix)
  }

  /// Returns whether the pattern matches the entry `name`, whose parent folders are `folders`, outermost
  /// first.
  func matches(_ name: [UInt8], isFolder: Bool, within folders: some Sequence<[UInt8]>) -> Bool {
    guard isFolder || !isForFolders, let last = parts.last else { return false }
    // The name alone rules out most entries, which saves building their paths.
    return Self.matches(name, last) && matches(prefix + Array(folders) + [name])
  }

  /// Returns whether a name matches one pattern component, literally or as a glob.
  ///
  /// The literal test lets `[OLD]` match itself, although a glob reads it as a set of letters. Non-ASCII
  /// names are also compared as strings, because macOS and Linux compose accents differently.
  private static func matches(_ name: [UInt8], _ part: [UInt8]) -> Bool {
    let text = String(decoding: part, as: UTF8.self)
    return name == part || matchesAnyGlob(name, [text])
      || (name.contains { $0 >= 0x80 } && String(decoding: name, as: UTF8.self) == text)
  }

  /// Returns whether the pattern matches a whole path. Only the latest `**` is ever retried with more
  /// folders, so the time is at most the product of the two lengths.
  private func matches(_ path: [[UInt8]]) -> Bool {
    var name: Int = 0
    var part: Int = 0
    var retry: (name: Int, part: Int)?
    while name < path.count {
      if part < parts.count, parts[part] == Self.anyFolders {
        part += 1
        retry = (name + 1, part)
      } else if part < parts.count, Self.matches(path[name], parts[part]) {
        name += 1
        part += 1
      } else if let next = retry {
        name = next.name
        part = next.part
        retry = (name + 1, part)
      } else {
        return false
      }
    }
    return part == parts.count
  }
}
