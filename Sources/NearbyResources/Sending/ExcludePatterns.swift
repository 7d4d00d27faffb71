import NearbyPlatform

/// The shell patterns for the entries that a send excludes. The scan and the outbox's watcher use them.
///
/// A pattern matches at any depth, unless a leading `/` or `./` anchors it to the folder that is sent. `**`
/// matches any number of folders, and a trailing `/` limits a pattern to folders. A pattern with any other
/// `/` is also interpreted as a path on this machine. People exclude private files, so an entry is excluded
/// if either interpretation matches.
package struct ExcludePatterns: Sendable {
  /// A pattern that is interpreted as an absolute path on this machine, in three spellings.
  private struct Location {
    /// The path with no symlink resolved.
    let written: ExcludePattern
    /// The path with the symlinks among its parent folders resolved.
    let place: ExcludePattern
    /// The path with all symlinks resolved, including its last component.
    let target: ExcludePattern
  }

  private var patterns: [ExcludePattern] = []
  private var locations: [Location] = []

  /// Parses the patterns. A pattern that is a relative path starts from `workingFolder`. If `workingFolder`
  /// is nil, such a pattern is not interpreted as a path on this machine.
  package init(_ texts: [String], workingFolder: LocalPath? = ThisProcess.currentDirectory) {
    for text in texts {
      let path = LocalPath(text)
      let isForFolders: Bool = text.utf8.last == UInt8(ascii: "/")
      let isAnchored: Bool = path.isAbsolute || text.utf8.starts(with: "./".utf8)
      let parts: [[UInt8]] = path.normalizedNames
      guard !parts.isEmpty else { continue }
      let start: [[UInt8]] = isAnchored ? [] : [ExcludePattern.anyFolders]
      patterns.append(ExcludePattern(parts: start + parts, isForFolders: isForFolders))

      let base: LocalPath? = Self.isRelativePath(text) ? workingFolder : nil
      guard let whole = path.isAbsolute ? path : base?.appending(path.bytes) else { continue }
      let place: LocalPath = whole.parent.resolvedAsFarAsItExists.appending(whole.name)
      func pattern(_ path: LocalPath) -> ExcludePattern {
        ExcludePattern(parts: path.normalizedNames, isForFolders: isForFolders)
      }
      locations.append(
        Location(
          written: pattern(whole), place: pattern(place), target: pattern(whole.resolvedAsFarAsItExists)))
    }
  }

  /// Returns whether the meaning of the pattern `text` depends on the working directory.
  static func isRelativePath(_ text: String) -> Bool {
    let path = LocalPath(text)
    return !path.isAbsolute && path.components.count > 1 && !text.utf8.starts(with: "**/".utf8)
  }

  /// Returns whether the entry `name` is excluded. `folders` are the names that lead from the sent folder
  /// down to the entry. Pass nil for a top-level item, which no anchored pattern matches.
  package func match(_ name: [UInt8], isFolder: Bool, within folders: [[UInt8]]? = nil) -> Bool {
    patterns.contains { pattern in
      (folders != nil || !pattern.isAnchored)
        && pattern.matches(name, isFolder: isFolder, within: folders ?? [])
    }
  }

  /// Returns whether a top-level item is excluded, by one of its names or by a path to it or to a folder that
  /// contains it.
  ///
  /// Pass false for `isAlone` if several items are sent together. The anchored pattern `/NAME` then matches
  /// the item called NAME.
  package func match(_ root: SourceRoot, isFolder: Bool, isAlone: Bool = true) -> Bool {
    guard !patterns.isEmpty else { return false }
    for name in root.names {
      // An anchored wildcard such as `/*/` is meant for the contents of the sent folders, not for those
      // folders.
      let isNamed: Bool = patterns.contains { pattern in
        (!isFolder || pattern.parts == [name]) && pattern.matches(name, isFolder: isFolder, within: [])
      }
      if match(name, isFolder: isFolder) || (isNamed && !isAlone) { return true }
    }
    return pathPatterns(for: root).contains { pattern in
      Self.matchesFolder(around: pattern.prefix, pattern)
        || pattern.after([]).matches(
          pattern.prefix.last ?? [], isFolder: isFolder, within: pattern.prefix.dropLast())
    }
  }

  /// Returns the patterns that apply to the entries of the sent folder `root`, which contains `children`.
  ///
  /// A pattern may start with the folder's own name, as paths in listings do. An anchored pattern is
  /// interpreted that way only if the folder has no child of the same name.
  func inside(_ root: SourceRoot, holding children: [[UInt8]]) -> ExcludePatterns {
    guard !patterns.isEmpty else { return self }
    let names: Set<[UInt8]> = root.names
    var result = ExcludePatterns([], workingFolder: nil)
    result.patterns = pathPatterns(for: root)
    for pattern in patterns {
      let first: [UInt8] = pattern.parts[0]
      if !pattern.isAnchored {
        result.patterns += names.map { pattern.after([$0]) }
      } else if pattern.parts.count > 1, names.contains(first), !children.contains(first) {
        result.patterns.append(pattern.after([first]))
      } else {
        result.patterns.append(pattern)
      }
    }
    return result
  }

  /// Returns the patterns that are paths on this machine, each with an absolute path of `root` as its prefix.
  /// A pattern is left out if it starts with a wildcard, or if it is as general as `/tmp` or `/var/*` and
  /// matches a folder that contains `root`.
  private func pathPatterns(for root: SourceRoot) -> [ExcludePattern] {
    guard !locations.isEmpty else { return [] }
    let real: [[UInt8]] = root.realPath.normalizedNames
    let written: [[UInt8]] =
      (root.path.isAbsolute ? root.path : ThisProcess.currentDirectory.appending(root.path.bytes))
      .normalizedNames
    var found: [ExcludePattern] = []
    for location in locations {
      found.append(location.place.after(real))
      if location.written.parts != location.place.parts || written != real {
        found.append(location.written.after(written))
      }
      // A symlink inside the folder is sent as a symlink, so its path means the symlink and not its target.
      let isEntry: Bool = location.place.parts.dropLast().starts(with: real) && !location.place.isForFolders
      if location.target.parts != location.place.parts, !isEntry { found.append(location.target.after(real)) }
    }
    // `/tmp` and `/var/*` are common as anchored patterns. They are not meant to exclude a sent folder that
    // happens to be inside /tmp or /var.
    return found.filter {
      $0.plainCount > 1 || ($0.plainCount == 1 && !Self.matchesFolder(around: $0.prefix, $0))
    }
  }

  /// Returns whether `pattern` matches any ancestor folder of `path`.
  private static func matchesFolder(around path: [[UInt8]], _ pattern: ExcludePattern) -> Bool {
    path.indices.dropLast().contains {
      pattern.after([]).matches(path[$0], isFolder: true, within: path[..<$0])
    }
  }
}

extension LocalPath {
  /// The path's components, normalised without reading the disk: `.` is removed, and `..` removes the
  /// component before it.
  fileprivate var normalizedNames: [[UInt8]] {
    let up: [UInt8] = Array("..".utf8)
    var names: [[UInt8]] = []
    for name in components.map(Array.init) where !name.elementsEqual(".".utf8) {
      if name == up, let last = names.last, last != up {
        names.removeLast()
      } else {
        names.append(name)
      }
    }
    return names
  }
}
