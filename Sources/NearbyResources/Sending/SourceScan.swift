import Glibc
import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Walks the paths of a send, and builds the manifest and the other data of a `SourceTree`.
///
/// Only the initialiser of `SourceTree` uses it, and its calls block. The results have the meanings that are
/// documented on `SourceTree`.
struct SourceScan {
  let observer: (any FileObserver)?
  private(set) var manifest = Manifest()
  private(set) var stamps: [UInt64] = []
  private(set) var rootPlaces: [Int: SourceTree.Place] = [:]
  private(set) var rootInodes: [UInt64] = []
  private(set) var leftOut: [Omission] = []
  private(set) var hasUnreadableItems: Bool = false
  private(set) var newestChange = FileTime(seconds: 0)
  private(set) var changedFiles: Set<[UInt8]> = []
  private(set) var excluded: [SourceTree.Excluded] = []
  /// The mark of each entry, by manifest index: a digest of its size, times and inode. It is 0 for an entry
  /// that changed so recently that another change could leave the same mark. The array is filled only for an
  /// update.
  private(set) var marks: [UInt64] = []
  private var folderRules = SourceRules()
  private let wantsMarks: Bool
  private let patterns: ExcludePatterns
  /// The exclude patterns that apply inside the top-level folder being scanned.
  private var innerPatterns: ExcludePatterns
  private var git: GitIgnore?
  /// The current folder at each depth. Recursive calls get their folder from the trail instead of keeping it
  /// open, which bounds the number of file descriptors.
  private var trail = FolderTrail()
  /// The names that lead down to the folder being scanned, without the top-level folder's own name.
  private var folderNames: [[UInt8]] = []
  private let hasPatterns: Bool
  private let user: UInt32 = geteuid()
  /// The stamps and changed files of the previous scan of the same paths, if the send is being retried.
  private let earlier: (stamps: Set<UInt64>, changedFiles: Set<[UInt8]>)?

  init(options: FolderOptions, after earlier: SourceTree?, observer: (any FileObserver)?) {
    wantsMarks = options.arrangement == .update
    patterns = options.patterns
    hasPatterns = !options.exclude.isEmpty
    innerPatterns = patterns
    git = options.skipsGitIgnored ? GitIgnore() : nil
    self.earlier = earlier.map { (Set($0.stamps), $0.changedFiles) }
    self.observer = observer
  }

  /// The exclude rules that the scan applied. They are nil unless the scan is for an update and has exclude
  /// patterns or uses git's ignore rules.
  var rules: SourceRules? {
    guard wantsMarks, hasPatterns || git != nil else { return nil }
    var rules: SourceRules = folderRules
    rules.gitTops = git?.tops ?? [:]
    for case (let folder?, let name, _) in excluded {
      rules.excluded.insert(manifest.path(of: folder) + "/".utf8 + name)
    }
    return rules
  }

  var fingerprint: UInt128 {
    var parts: [UInt128] = manifest.pages.map { contentDigest($0) }
    parts.append(stamps.withUnsafeBytes { contentDigest($0) })
    parts += leftOut.map { contentDigest($0.path.bytes) }
    return parts.withUnsafeBytes { contentDigest($0) }
  }

  mutating func add(_ roots: [SourceRoot]) throws {
    guard !roots.isEmpty else { throw NearbyError(.invalidArgument, "there is nothing to send") }
    if hasPatterns { try SourceRoot.checkApart(roots) }
    do {
      for (name, source) in try Self.named(roots).sorted(by: { $0.key.lexicographicallyPrecedes($1.key) }) {
        try add(source.root, at: source.path, as: name, isAlone: roots.count == 1)
      }
      guard git?.hasMetRules != false || manifest.count == 0 else {
        throw NearbyError(
          .invalidArgument,
          "git ignores nothing in \"\(roots[0].path)\", which is in no repository and has no .gitignore")
      }
      guard manifest.count > 0 || !leftOut.isEmpty else {
        let cause: String = git == nil ? "matches an exclude pattern" : "is excluded or ignored by git"
        throw NearbyError(.invalidArgument, "there is nothing to send: \"\(roots[0].path)\" \(cause)")
      }
      guard manifest.count > 0 else {
        throw NearbyError(.sourceUnreadable, "cannot send \"\(roots[0].path)\": \(Self.keptChangingReason)")
      }
    } catch let error as SystemError {
      throw NearbyError(.sourceUnreadable, error.description)
    } catch let error as WireError {
      throw NearbyError(.limitExceeded, "cannot send \"\(roots[0].path)\": \(error). Send it in parts.")
    }
  }

  /// Returns each root with its real path, keyed by its offered name. If two different roots have the same
  /// name, the later root gets a numbered name.
  private static func named(_ roots: [SourceRoot]) throws -> [[UInt8]: (root: SourceRoot, path: LocalPath)] {
    var named: [[UInt8]: (root: SourceRoot, path: LocalPath)] = [:]
    // Numbering continues from a label's last number, so that many equal labels take linear time.
    var lastNames: [[UInt8]: NameCandidates] = [:]
    var seen: Set<[[UInt8]]> = []
    for root in roots {
      let path: LocalPath = root.followsSymlink ? try root.path.resolved() : root.path
      let label: [UInt8] = root.label
      do {
        try RelativePath.validate(name: label)
      } catch {
        throw NearbyError(
          .invalidArgument, "cannot send \"\(root.path)\" as \"\(printable(label))\": \(error)")
      }
      guard seen.insert([label, path.bytes]).inserted else { continue }
      var names: NameCandidates = lastNames[label] ?? NameCandidates(label, isFolder: false)
      while named[names.current] != nil, names.advanceNumber() {}
      lastNames[label] = names
      named[names.current] = (root, path)
    }
    return named
  }

  /// Scans one top-level item, unless it is excluded, or is one of several and keeps changing. Throws if the
  /// item cannot be sent.
  private mutating func add(_ root: SourceRoot, at path: LocalPath, as name: [UInt8], isAlone: Bool) throws {
    let place: SourceTree.Place = (path.parent, path.name)
    let folder = try Directory(traversing: place.folder, observer: observer)
    guard let status = try folder.status(of: place.name) else {
      throw SystemError(ENOENT, "read \"\(path)\"")
    }
    let isFolder: Bool = status.kind == .directory
    let isMatched: Bool = patterns.match(root, isFolder: isFolder, isAlone: isAlone)
    if try isMatched || git?.ignores(root: path, isFolder: isFolder) == true {
      excluded.append((nil, name, isFolder))
      return
    }
    if !isAlone, keepsChanging(status, at: name) {
      leftOut.append(Omission(path: LocalPath(bytes: name), reason: Self.keptChangingReason))
      return
    }
    rootPlaces[manifest.count] = place
    rootInodes.append(status.inode)
    trail = FolderTrail(from: folder)
    if let reason = try add(place.name, as: name, status, depth: 0, root: root) {
      throw NearbyError(.sourceUnreadable, "cannot send \"\(path)\": \(reason)")
    }
  }

  /// Adds an entry and everything beneath it to the manifest. Returns nil on success, or the reason why the
  /// entry cannot be sent. `root` is nil except for a top-level entry.
  private mutating func add(
    _ localName: [UInt8], as name: [UInt8], _ status: FileStatus, depth: Int, root: SourceRoot? = nil
  ) throws -> String? {
    newestChange = max(newestChange, status.changed)
    switch status.kind {
    case .special:
      return "it is a pipe, socket or device"
    case .symlink:
      let target: [UInt8] = try trail.folder(at: depth).symlinkTarget(of: localName)
      try append(.link, name, status, depth: depth, symlinkTarget: target)
    case .file:
      let folder: Directory = try trail.folder(at: depth)
      guard try (status.owner == user && status.permissions & 0o400 != 0) || folder.isReadable(localName)
      else {
        return unreadable()
      }
      guard try hasStatedSize(localName, status, in: folder) else {
        return unreadable("it is made up as it is read, and has no true size. Pipe it to `ferry send -`")
      }
      try append(.file, name, status, depth: depth)
    case .directory:
      let children: [[UInt8]] = try trail.enter(localName, at: depth + 1).names()
      try append(.folder, name, status, depth: depth)
      if let root {
        innerPatterns = patterns.inside(root, holding: children)
        folderRules.roots[name] = (try trail.folder(at: depth + 1).path, innerPatterns)
      } else {
        folderNames.append(localName)
      }
      defer { if root == nil { folderNames.removeLast() } }
      try add(children, of: manifest.count - 1)
    }
    return nil
  }

  /// Scans the `children` of the folder at manifest index `index`. A child that cannot be sent is added to
  /// `leftOut`.
  private mutating func add(_ children: [[UInt8]], of index: Int) throws {
    try Task.checkCancellation()
    let depth: Int = manifest.depth(of: index) + 1
    let path: LocalPath = try trail.folder(at: depth).path
    let ignored: Set<[UInt8]> = try git?.ignored(among: children, of: path) ?? []
    for child in children {
      var reason: String?
      do {
        let found: FileStatus? = try trail.folder(at: depth).status(of: child)
        guard let status = found else { continue }
        let isFolder: Bool = status.kind == .directory
        if ignored.contains(child) || innerPatterns.match(child, isFolder: isFolder, within: folderNames) {
          excluded.append((index, child, isFolder))
          continue
        }
        if earlier != nil, keepsChanging(status, at: manifest.path(of: index) + "/".utf8 + child) {
          reason = Self.keptChangingReason
        } else {
          reason = try add(child, as: child, status, depth: depth)
        }
      } catch let error as SystemError {
        guard error.isDenied else { throw error }
        reason = unreadable()
      }
      guard let reason else { continue }
      leftOut.append(
        Omission(path: LocalPath(bytes: manifest.path(of: index)).appending(child), reason: reason))
    }
  }

  private static let keptChangingReason: String = "it kept changing while it was sent"

  /// Records a file that has changed since the previous scan. Returns true if that scan had found it changed
  /// too.
  private mutating func keepsChanging(_ status: FileStatus, at path: [UInt8]) -> Bool {
    guard let earlier, status.kind == .file, !earlier.stamps.contains(status.stamp) else { return false }
    changedFiles.insert(path)
    return earlier.changedFiles.contains(path)
  }

  /// Returns whether a file's content has the size that its status states. Files in /proc, /sys and similar
  /// file systems state a size of 0 or of one page, whatever they contain, and occupy no disk blocks.
  private func hasStatedSize(_ name: [UInt8], _ status: FileStatus, in folder: Directory) throws -> Bool {
    guard status.allocated == 0, status.size == 0 || status.size == getpagesize() else { return true }
    let file: File = try folder.openFile(name)
    var bytes: [UInt8] = Array(repeating: 0, count: Int(status.size) + 1)
    let count: Int? = bytes.withUnsafeMutableBytes { try? file.read(into: $0, at: 0) }
    // A real file that was written just now passes. Its changed stamp is detected when it is sent.
    return try count == Int(status.size) || file.status().stamp != status.stamp
  }

  /// Records that an entry was left out because it cannot be read, and returns `reason`.
  private mutating func unreadable(_ reason: String = "it cannot be read (permission denied)") -> String {
    hasUnreadableItems = true
    return reason
  }

  private mutating func append(
    _ kind: Manifest.Kind, _ name: [UInt8], _ status: FileStatus, depth: Int, symlinkTarget: [UInt8] = []
  ) throws(WireError) {
    let attributes = Manifest.Attributes(
      kind: kind, size: status.size, permissions: status.permissions, seconds: status.modified.seconds,
      nanoseconds: status.modified.nanoseconds,
      isSparse: kind == .file && status.allocated < status.size - 4096)
    try manifest.append(depth: depth, name: name, attributes, symlinkTarget: symlinkTarget)
    stamps.append(status.stamp)
    if wantsMarks { marks.append(status.mayChangeUnseen ? 0 : status.stampWithInode) }
  }
}
