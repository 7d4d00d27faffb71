import NearbyPlatform
import NearbyWire

/// Where a commit puts what it displaces, in an update or under `Conflict.replace`. Nothing is made until it is needed.
///
/// A loose file goes straight into `Replaced`. What lay in a folder keeps its path under a new `Replaced/NAME`, or
/// `NAME (1)` and so on. Entries go by their offered path, which is where they lay, from the inbox down.
final class ReplacedFolder {
  static let name: [UInt8] = Array("Replaced".utf8)

  /// The folder in `Replaced` that stands for each top-level one.
  private(set) var places: [[UInt8]: [UInt8]]
  private let inbox: Directory
  private let flusher = Flusher()
  private var top: Directory?
  /// `Replaced`, and the open folders beneath it, under the names of those that they stand for.
  private var trail: [(name: [UInt8], folder: Directory)] = []
  /// By top-level name: where its entries went, and their paths. A folder counts as one, whatever it holds.
  private var displaced: [[UInt8]: (place: [UInt8], paths: Set<[UInt8]>)] = [:]
  /// The inodes of the files that are both here and in their old place, by path.
  private var linked: [[UInt8]: UInt64] = [:]

  /// `places` are those that earlier commits of the same transfer made.
  init(in inbox: Directory, places: [[UInt8]: [UInt8]]) {
    self.inbox = inbox
    self.places = places
  }

  /// Moves an entry of `source` here.
  func take(_ name: [UInt8], _ status: FileStatus, from source: Directory, at path: [UInt8]) throws {
    let move = Move(item: status, name: name, source: source, destination: try folder(holding: path))
    note(path, as: try move.performKeepingBoth(as: name, mayLink: false))
  }

  /// Gives a file of `source` a second name here, if the file system will.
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
        // A commit that was interrupted may have got this far.
        if let other = try folder.status(of: names.current), try move.isIdentical(to: names.current, other) {
          break
        }
        try names.advance(after: error, in: folder)
      }
    }
    linked[path] = status.inode
    note(path, as: names.current)
  }

  /// Whether this old file is safe here, so that a new one may take its name. It is true once for each link.
  func useLink(to existing: FileStatus, at path: [UInt8]) -> Bool {
    linked.removeValue(forKey: path) == existing.inode
  }

  /// What was displaced under a top-level name since this was last asked.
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

  /// Removes the file that came from `path` if `successor` has its bytes, and the folders that this empties.
  /// Everything must have been flushed.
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

  private func note(_ path: [UInt8], as name: [UInt8]) {
    let root = Array(path.prefix { $0 != UInt8(ascii: "/") })
    let place = LocalPath(bytes: top?.path.name ?? Self.name).appending(
      root == path ? name : places[root] ?? root)
    displaced[root, default: (place.bytes, [])].paths.insert(path)
  }

  private func folder(holding path: [UInt8]) throws -> Directory {
    let wanted: [[UInt8]] = [Self.name] + LocalPath(bytes: path).components.dropLast().map(Array.init)
    let shared: Int = zip(trail, wanted).prefix { $0.name == $1 }.count
    for (_, folder) in trail[shared...] { try flusher.add(folder) }
    trail.removeSubrange(shared...)
    for name in wanted[shared...] {
      let parent: Directory = trail.last?.folder ?? inbox
      trail.append(
        (name, trail.count == 1 ? try place(for: name, in: parent) : try Self.open(name, in: parent)))
    }
    top = trail[0].folder
    return trail[trail.count - 1].folder
  }

  private func place(for root: [UInt8], in top: Directory) throws -> Directory {
    if let name = places[root], let folder = try unlessMissing({ try top.openDirectory(name) }) {
      return folder
    }
    let folder: Directory = try Self.open(root, in: top, isOwn: true)
    places[root] = folder.path.name
    return folder
  }

  /// A transfer's own folder is always a new one. It is private, since what it takes may come from one that was.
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
