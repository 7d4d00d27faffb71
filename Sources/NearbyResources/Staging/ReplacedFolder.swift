import NearbyPlatform
import NearbyWire

/// The inbox's `Replaced` folder, which receives the entries that an update or `Conflict.replace` displaces.
/// Each `Placement` has its own instance, and no folder is created until it is needed.
///
/// A top-level file goes directly into `Replaced`. An entry from inside the folder NAME keeps its path under
/// a new `Replaced/NAME`, or `NAME (1)` and so on. Every `path` parameter is the entry's old path, relative
/// to the inbox.
final class ReplacedFolder {
  static let name: [UInt8] = Array("Replaced".utf8)

  /// The name of the folder in `Replaced` that was created for each top-level folder of the inbox, by that
  /// folder's name.
  private(set) var places: [[UInt8]: [UInt8]]
  private let inbox: Directory
  private let flusher = Flusher()
  /// The `Replaced` folder itself, once it has been opened.
  private var top: Directory?
  /// The open folders from `Replaced` down to the most recently used folder. Each has the name of the inbox
  /// folder that it mirrors.
  private var trail: [(name: [UInt8], folder: Directory)] = []
  /// For each top-level name, where its displaced entries went and their old paths. A displaced folder counts
  /// as one entry, whatever it contains.
  private var displaced: [[UInt8]: (place: [UInt8], paths: Set<[UInt8]>)] = [:]
  /// The inode of each file that is hard-linked into `Replaced` and still has its old path, by that path.
  private var hardLinked: [[UInt8]: UInt64] = [:]

  /// Creates an instance for one commit. `places` has the folders that earlier commits of the same transfer
  /// created.
  init(in inbox: Directory, places: [[UInt8]: [UInt8]]) {
    self.inbox = inbox
    self.places = places
  }

  /// Moves the entry `name` from `source` into `Replaced`, under a numbered name if its own is taken there.
  func take(_ name: [UInt8], _ status: FileStatus, from source: Directory, at path: [UInt8]) throws {
    let move = Move(item: status, name: name, source: source, destination: try folder(holding: path))
    note(path, as: try move.performKeepingBoth(as: name, mayLink: false))
  }

  /// Makes a hard link in `Replaced` to the file `name` in `source`. If the link cannot be made, as on a file
  /// system without hard links, the call returns without an error.
  func link(_ name: [UInt8], _ status: FileStatus, from source: Directory, at path: [UInt8]) throws {
    let folder: Directory = try folder(holding: path)
    let move = Move(item: status, name: name, source: source, destination: folder)
    var names = NameCandidates(name, isFolder: false)
    while true {
      do {
        try source.link(name, as: names.current, in: folder)
        break
      } catch {
        guard error.isAlreadyThere else { return }
        // An interrupted commit may have made the hard link already.
        if let other = try folder.status(of: names.current), try move.isIdentical(to: names.current, other) {
          break
        }
        try names.advance(after: error, in: folder)
      }
    }
    hardLinked[path] = status.inode
    note(path, as: names.current)
  }

  /// Returns whether the file `existing` has a hard link in `Replaced`, so that a new file may overwrite it.
  /// The result is true only once for each hard link.
  func useLink(to existing: FileStatus, at path: [UInt8]) -> Bool {
    hardLinked.removeValue(forKey: path) == existing.inode
  }

  /// Returns where and how many entries were displaced under the top-level name `root` since the previous
  /// call, or nil if none were.
  func takeDisplacement(of root: [UInt8]) -> DeliveryReport.Displacement? {
    guard let (place, paths) = displaced.removeValue(forKey: root), !paths.isEmpty else { return nil }
    return DeliveryReport.Displacement(place: place, count: paths.count)
  }

  func flush() throws {
    guard !trail.isEmpty else { return }
    for (_, folder) in exchange(&trail, with: []) { try flusher.add(folder) }
    try flusher.add(inbox)
    try flusher.finish()
  }

  /// Removes the displaced file that came from `path` if `successor` has the same bytes, and then any folders
  /// that become empty. Everything must have been flushed first.
  func remove(_ path: [UInt8], ifSameAs successor: File) throws {
    let offered: [[UInt8]] = LocalPath(bytes: path).components.map(Array.init)
    guard let top, let place = places[offered[0]] else { return }
    let names: [[UInt8]] = [place] + offered.dropFirst()
    var folders: [Directory] = [top]
    for name in names.dropLast() { folders.append(try folders[folders.count - 1].openDirectory(name)) }
    let last: Int = names.count - 1
    let size: Int64 = try successor.status().size
    guard let old = try folders[last].status(of: names[last]), old.kind == .file, old.size == size,
      try folders[last].openFile(names[last]).hasSameBytes(as: successor, size: size)
    else { return }
    try folders[last].remove(names[last])
    for depth in names.indices.reversed() {
      if depth < last, (try? folders[depth].removeEmptyDirectory(names[depth])) == nil { return }
      displaced[offered[0]]?.paths.remove(Array(offered[...depth].joined(separator: "/".utf8)))
    }
    try? inbox.removeEmptyDirectory(top.path.name)
  }

  /// Records that the entry from `path` is now in `Replaced` under `name`.
  private func note(_ path: [UInt8], as name: [UInt8]) {
    let root = Array(path.prefix { $0 != UInt8(ascii: "/") })
    let place = LocalPath(bytes: top?.path.name ?? Self.name).appending(
      root == path ? name : places[root] ?? root)
    displaced[root, default: (place.bytes, [])].paths.insert(path)
  }

  /// Returns the folder in `Replaced` that receives the entry from `path`, and creates it if necessary.
  private func folder(holding path: [UInt8]) throws -> Directory {
    let wanted: [[UInt8]] = [Self.name] + LocalPath(bytes: path).components.dropLast().map(Array.init)
    let shared: Int = zip(trail, wanted).prefix { $0.name == $1 }.count
    for (_, folder) in trail[shared...] { try flusher.add(folder) }
    trail.removeSubrange(shared...)
    for name in wanted[shared...] {
      let parent: Directory = trail.last?.folder ?? inbox
      let folder: Directory =
        trail.count == 1 ? try place(for: name, in: parent) : try Self.open(name, in: parent)
      trail.append((name, folder))
    }
    top = trail[0].folder
    return trail[trail.count - 1].folder
  }

  /// Returns this transfer's folder in `Replaced` for the top-level folder `root`, and creates it if
  /// necessary.
  private func place(for root: [UInt8], in top: Directory) throws -> Directory {
    if let name = places[root], let folder = try unlessMissing({ try top.openDirectory(name) }) {
      return folder
    }
    let folder: Directory = try Self.open(root, in: top, isOwn: true)
    places[root] = folder.path.name
    return folder
  }

  /// Opens or creates the folder `name` in `parent`, and numbers the name if it is unusable. With `isOwn`,
  /// the folder is always new, and only its owner can read it, because the displaced entries may come from a
  /// private folder.
  private static func open(_ name: [UInt8], in parent: Directory, isOwn: Bool = false) throws -> Directory {
    var names = NameCandidates(name, isFolder: true)
    while true {
      do {
        try parent.makeDirectory(names.current, permissions: isOwn ? 0o700 : 0o777)
        break
      } catch {
        if error.isAlreadyThere, !isOwn, let existing = try parent.status(of: names.current),
          existing.kind == .directory, existing.permissions & 0o700 == 0o700
        {
          break
        }
        try names.advance(after: error, in: parent)
      }
    }
    return try parent.openDirectory(names.current)
  }
}
