import NearbyPlatform

/// Shell patterns for the entries that a send leaves out. The scan and the outbox's watcher ask them.
///
/// A pattern matches at any depth, unless `/` or `./` at its start anchors it to the folder that is sent. `**` stands
/// for any number of folders, and a last `/` limits a pattern to folders. A pattern with another `/` is also read as
/// a path on this machine. People exclude what is private, so an entry is left out if either reading matches.
package struct ExcludePatterns: Sendable {
  /// A pattern that is read as a path on this machine.
  private struct Location {
    let written: ExcludePattern
    /// With the links among its folders resolved.
    let place: ExcludePattern
    /// With its last name resolved too.
    let target: ExcludePattern
  }

  private var patterns: [ExcludePattern] = []
  private var locations: [Location] = []

  /// Relative paths start from `workingFolder`. Without one, they are only read as patterns.
  package init(_ texts: [String], workingFolder: LocalPath? = ThisProcess.currentDirectory) {
    for text in texts {
      let path = LocalPath(text)
      let isForFolders: Bool = text.utf8.last == UInt8(ascii: "/")
      let isAnchored: Bool = path.isAbsolute || text.utf8.starts(with: "./".utf8)
      let parts: [[UInt8]] = path.plainNames
      guard !parts.isEmpty else { continue }
      let start: [[UInt8]] = isAnchored ? [] : [ExcludePattern.anyFolders]
      patterns.append(ExcludePattern(parts: start + parts, isForFolders: isForFolders))

      let base: LocalPath? = Self.isRelativePath(text) ? workingFolder : nil
      guard let whole = path.isAbsolute ? path : base?.appending(path.bytes) else { continue }
      let place: LocalPath = whole.parent.resolvedAsFarAsItExists.appending(whole.name)
      func reading(_ path: LocalPath) -> ExcludePattern {
        ExcludePattern(parts: path.plainNames, isForFolders: isForFolders)
      }
      locations.append(
        Location(
          written: reading(whole), place: reading(place), target: reading(whole.resolvedAsFarAsItExists)))
    }
  }

  /// Whether the pattern's meaning depends on the working folder.
  static func isRelativePath(_ text: String) -> Bool {
    let path = LocalPath(text)
    return !path.isAbsolute && path.components.count > 1 && !text.utf8.starts(with: "**/".utf8)
  }

  /// `folders` lead to the entry from the folder that is sent. They are nil for an item that is itself sent.
  package func match(_ name: [UInt8], isFolder: Bool, within folders: [[UInt8]]? = nil) -> Bool {
    patterns.contains { pattern in
      (folders != nil || !pattern.isAnchored)
        && pattern.matches(name, isFolder: isFolder, within: folders ?? [])
    }
  }

  /// Whether an item that is itself sent is excluded: by a name that it has, or by a path that leads to it or to a
  /// folder around it. Several items make up the top level together, so there `/NAME` means one of them.
  package func match(_ root: SourceRoot, isFolder: Bool, isAlone: Bool = true) -> Bool {
    guard !patterns.isEmpty else { return false }
    for name in root.names {
      // A wildcard, as in `/*/`, is meant for what the folders hold.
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

  /// The patterns for the entries of a folder that is sent. A path may start with that folder's own name, as listings
  /// give it. An anchored one does so only if the folder holds nothing of that name.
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

  /// The readings as paths on this machine, each with an absolute path of `root` as its prefix.
  private func pathPatterns(for root: SourceRoot) -> [ExcludePattern] {
    guard !locations.isEmpty else { return [] }
    let real: [[UInt8]] = root.realPath.plainNames
    let written: [[UInt8]] =
      (root.path.isAbsolute ? root.path : ThisProcess.currentDirectory.appending(root.path.bytes)).plainNames
    var found: [ExcludePattern] = []
    for location in locations {
      found.append(location.place.after(real))
      if location.written.parts != location.place.parts || written != real {
        found.append(location.written.after(written))
      }
      // A link inside the folder is sent as a link, so the path means the link and not what it points to.
      let isEntry: Bool = location.place.parts.dropLast().starts(with: real) && !location.place.isForFolders
      if location.target.parts != location.place.parts, !isEntry { found.append(location.target.after(real)) }
    }
    // `/tmp` and `/var/*` are common as anchored patterns, and are not meant to exclude all that lies in /tmp or /var.
    return found.filter {
      $0.plainCount > 1 || ($0.plainCount == 1 && !Self.matchesFolder(around: $0.prefix, $0))
    }
  }

  private static func matchesFolder(around path: [[UInt8]], _ pattern: ExcludePattern) -> Bool {
    path.indices.dropLast().contains {
      pattern.after([]).matches(path[$0], isFolder: true, within: path[..<$0])
    }
  }
}

extension LocalPath {
  /// The names without `.`, and without each `..` and the name before it.
  fileprivate var plainNames: [[UInt8]] {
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

  /// An absolute path with its links resolved up to the first name that is missing, as a wildcard usually is.
  fileprivate var resolvedAsFarAsItExists: LocalPath {
    var real: LocalPath = "/"
    var rest: ArraySlice<ArraySlice<UInt8>> = components[...]
    while let name = rest.first, let next = try? real.appending(name).resolved() {
      real = next
      rest.removeFirst()
    }
    return real.appending(Array(rest.joined(separator: "/".utf8)))
  }
}
