import NearbyPlatform

/// Finds the entries that git ignores in the folders of one `SourceScan`.
///
/// It runs git itself, so every kind of ignore rule applies, and a tracked file is always sent. A
/// `.gitignore` applies even if there is no repository, or if `.git` points to a missing repository.
struct GitIgnore {
  /// The folders in which git was run. Each maps to the folder that was treated as the top of the work tree,
  /// or to nil if it is in a real repository.
  typealias Tops = [LocalPath: LocalPath?]

  private static let rulesFile: [UInt8] = Array(".gitignore".utf8)

  /// Whether anything scanned so far is in a repository or beneath a `.gitignore`.
  private(set) var hasMetRules: Bool = false
  private(set) var tops: Tops = [:]
  /// The ignored names in each folder that the scan has not reached yet.
  private var ignored: [LocalPath: Set<[UInt8]>] = [:]
  /// The outermost ancestor of the current folder in which git has been run. That run has already applied
  /// every `.gitignore` beneath it.
  private var covered: LocalPath?
  private let git = Git()
  private let userHome: LocalPath? = ThisProcess.environment["HOME"].flatMap {
    try? LocalPath(bytes: $0).resolved()
  }

  /// Returns whether git's ignore rules in the enclosing folders match the top-level item at `path`. The
  /// caller must have resolved the symlinks in `path`.
  mutating func ignores(root path: LocalPath, isFolder: Bool) throws -> Bool {
    covered = nil
    guard try !(isFolder && isWorkTree(path)) else { return false }
    var looseTop: LocalPath?
    if let top = try path.ancestors.first(where: isWorkTree) {
      looseTop = try git.hasRepository(top) ? nil : top
    } else {
      // A `.gitignore` in the home folder is for the user's dotfiles, and often ignores everything else.
      looseTop = path.ancestors.last { $0 != userHome && Self.kind(of: Self.rulesFile, in: $0) != nil }
      guard looseTop != nil else { return false }
    }
    hasMetRules = true
    let item = LocalPath(".").appending(path.name)
    guard try git.run(["check-ignore", "--"], on: item, in: path.parent, looseTop: looseTop).isEmpty else {
      return true
    }
    if isFolder { try loadIgnoredEntries(beneath: path, looseTop: looseTop) }
    return false
  }

  /// Returns the names among `children` that git ignores in `folder`. Folders must be passed in depth-first
  /// order.
  mutating func ignored(among children: [[UInt8]], of folder: LocalPath) throws -> Set<[UInt8]> {
    if let top = covered, top != folder, !folder.bytes.starts(with: top.bytes + "/".utf8) { covered = nil }
    if children.contains(Git.marker) {
      // Git does not descend into a submodule or any other nested repository, so it is run there again.
      try loadIgnoredEntries(beneath: folder, looseTop: try git.hasRepository(folder) ? nil : folder)
    } else if covered == nil, children.contains(Self.rulesFile) {
      try loadIgnoredEntries(beneath: folder, looseTop: folder)
    }
    return ignored.removeValue(forKey: folder) ?? []
  }

  /// Returns the `position` of each entry that git would ignore. The entries need not exist on this machine.
  static func ignored(among entries: [(position: Int, path: LocalPath, isFolder: Bool)], under tops: Tops)
    throws -> [Int]
  {
    let git = Git()
    var positions: [Int] = []
    let groups = Dictionary(grouping: entries) { $0.path.ancestors.first { tops[$0] != nil } }
    for case (let top?, let group) in groups {
      let paths: [[UInt8]] = group.map { entry in
        let below = Array(entry.path.components.dropFirst(top.components.count).joined(separator: "/".utf8))
        return Array("./".utf8) + below + Array((entry.isFolder ? "/" : "").utf8)
      }
      let output: [UInt8] = try git.run(
        ["check-ignore", "-z", "--stdin"], in: top, looseTop: tops[top] ?? nil,
        input: paths.flatMap { $0 + [0] })
      let ignored = Set(output.split(separator: 0).map(Array.init))
      for (entry, path) in zip(group, paths) where ignored.contains(path) { positions.append(entry.position) }
    }
    return positions
  }

  /// Runs git to list all ignored entries beneath `folder`, and adds them to `ignored`.
  private mutating func loadIgnoredEntries(beneath folder: LocalPath, looseTop: LocalPath?) throws {
    hasMetRules = true
    covered = covered ?? folder
    tops.updateValue(looseTop, forKey: folder)
    let arguments: [String] = [
      "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory",
    ]
    let output: [UInt8] = try git.run(arguments, in: folder, looseTop: looseTop)
    let paths: [LocalPath] = output.split(separator: 0).map { folder.appending($0) }
    // If git lists both a folder and its contents, no rule ignores the folder. It merely has only ignored
    // entries.
    let parents = Set<LocalPath>(paths.map(\.parent))
    for path in paths where !parents.contains(path.parent.appending(path.name)) {
      ignored[path.parent, default: []].insert(path.name)
    }
  }

  /// Returns whether git's upward search for a repository ends at `folder`. The search ends at any `.git`
  /// file, even if the file is invalid.
  private func isWorkTree(_ folder: LocalPath) throws -> Bool {
    guard let kind = Self.kind(of: Git.marker, in: folder) else { return false }
    return try kind == .file || git.hasRepository(folder)
  }

  private static func kind(of name: [UInt8], in folder: LocalPath) -> FileStatus.Kind? {
    (try? Directory(traversing: folder).status(of: name))?.kind
  }
}
