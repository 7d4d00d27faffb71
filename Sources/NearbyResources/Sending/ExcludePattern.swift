import NearbyPlatform

/// One reading of an exclude pattern: a shell pattern for each name of a path. `ExcludePatterns` makes them.
struct ExcludePattern: Sendable {
  /// The part that stands for any number of folders.
  static let anyFolders: [UInt8] = Array("**".utf8)

  var parts: [[UInt8]]
  let isForFolders: Bool
  /// The names that come before the path which `matches` is given.
  var prefix: [[UInt8]] = []

  var isAnchored: Bool { parts.first != Self.anyFolders }

  /// How many of the first parts have no wildcard.
  var plainCount: Int { parts.prefix { !$0.contains(where: "*?[".utf8.contains) }.count }

  func after(_ prefix: [[UInt8]]) -> ExcludePattern {
    ExcludePattern(parts: parts, isForFolders: isForFolders, prefix: prefix)
  }

  func matches(_ name: [UInt8], isFolder: Bool, within folders: some Sequence<[UInt8]>) -> Bool {
    guard isFolder || !isForFolders, let last = parts.last else { return false }
    // The name alone rules out most entries, which saves putting their path together.
    return Self.matches(name, last) && matches(prefix + Array(folders) + [name])
  }

  /// A name such as `[OLD]` matches itself, though the shell reads it as a choice of letters. Strings are equal
  /// however their accents are composed, which differs between macOS and Linux.
  private static func matches(_ name: [UInt8], _ part: [UInt8]) -> Bool {
    let text = String(decoding: part, as: UTF8.self)
    return name == part || matchesAnyGlob(name, [text])
      || (name.contains { $0 >= 0x80 } && String(decoding: name, as: UTF8.self) == text)
  }

  /// Only the latest `**` is ever made to take more, so the time is at most the product of the two lengths.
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
