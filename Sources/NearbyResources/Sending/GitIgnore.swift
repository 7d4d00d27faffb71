import NearbyPlatform

/// What git ignores in the folders of one scan. It asks git, so every rule counts and a tracked file always goes.
///
/// A `.gitignore` counts even where there is no repository, or where `.git` points nowhere.
struct GitIgnore {
  /// The folders in which git was asked, each with its `looseTop`.
  typealias Tops = [LocalPath: LocalPath?]

  private static let rulesFile: [UInt8] = Array(".gitignore".utf8)

  /// Whether anything that was scanned lies in a repository or under a `.gitignore`.
  private(set) var hasMetRules: Bool = false
  private(set) var tops: Tops = [:]
  private var ignored: [LocalPath: Set<[UInt8]>] = [:]
  /// The outermost folder on the scan's way that git was asked about. Its answer covers each `.gitignore` beneath.
  private var covered: LocalPath?
  private let git = Git()
  private let userHome: LocalPath? = ThisProcess.environment["HOME"].flatMap {
    try? LocalPath(bytes: $0).resolved()
  }

  /// Whether the rules around an item that is itself sent ignore it. `path` has its links resolved.
  mutating func ignores(root path: LocalPath, isFolder: Bool) throws -> Bool {
    covered = nil
    guard try !(isFolder && isWorkTree(path)) else { return false }
    var looseTop: LocalPath?
    if let top = try path.ancestors.first(where: isWorkTree) {
      looseTop = try git.hasRepository(top) ? nil : top
    } else {
      // The one in the home folder is for the user's dotfiles, and often ignores everything else.
      looseTop = path.ancestors.last { $0 != userHome && Self.kind(of: Self.rulesFile, in: $0) != nil }
      guard looseTop != nil else { return false }
    }
    hasMetRules = true
    let item = LocalPath(".").appending(path.name)
    guard try git.run(["check-ignore", "--"], on: item, in: path.parent, looseTop: looseTop).isEmpty else {
      return true
    }
    if isFolder { try learn(beneath: path, looseTop: looseTop) }
    return false
  }

  /// Those of a folder's `children` that git ignores. Folders must be asked about depth first.
  mutating func ignored(among children: [[UInt8]], of folder: LocalPath) throws -> Set<[UInt8]> {
    if let top = covered, top != folder, !folder.bytes.starts(with: top.bytes + "/".utf8) { covered = nil }
    if children.contains(Git.marker) {
      // Git does not look into a submodule or any other repository within its own.
      try learn(beneath: folder, looseTop: try git.hasRepository(folder) ? nil : folder)
    } else if covered == nil, children.contains(Self.rulesFile) {
      try learn(beneath: folder, looseTop: folder)
    }
    return ignored.removeValue(forKey: folder) ?? []
  }

  /// Returns the positions of the entries that git would ignore. They need not exist.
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
      let answer: [UInt8] = try git.run(
        ["check-ignore", "-z", "--stdin"], in: top, looseTop: tops[top] ?? nil,
        input: paths.flatMap { $0 + [0] })
      let ignored = Set(answer.split(separator: 0).map(Array.init))
      positions += zip(group, paths).filter { ignored.contains($1) }.map(\.0.position)
    }
    return positions
  }

  private mutating func learn(beneath folder: LocalPath, looseTop: LocalPath?) throws {
    hasMetRules = true
    covered = covered ?? folder
    tops.updateValue(looseTop, forKey: folder)
    let question: [String] = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    let answer: [UInt8] = try git.run(question, in: folder, looseTop: looseTop)
    let paths: [LocalPath] = answer.split(separator: 0).map { folder.appending($0) }
    // A folder whose contents are listed too is not ignored itself, but only holds nothing else.
    let holders = Set<LocalPath>(paths.map(\.parent))
    for path in paths where !holders.contains(path.parent.appending(path.name)) {
      ignored[path.parent, default: []].insert(path.name)
    }
  }

  /// Whether git's search for a repository ends at `folder`. It ends at any `.git` file, even a useless one.
  private func isWorkTree(_ folder: LocalPath) throws -> Bool {
    guard let kind = Self.kind(of: Git.marker, in: folder) else { return false }
    return try kind == .file || git.hasRepository(folder)
  }

  private static func kind(of name: [UInt8], in folder: LocalPath) -> FileStatus.Kind? {
    (try? Directory(traversing: folder).status(of: name))?.kind
  }
}
