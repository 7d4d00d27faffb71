import NearbyPlatform
import NearbyWire

/// Maps a manifest's entries to their locations on this machine, so that a `TreeCursor` can open them. The
/// sender's source, the staging area and the inbox each have a layout.
protocol TreeLayout: Sendable {
  var manifest: Manifest { get }
  /// Returns the folder that contains the top-level entry at `index`.
  func folder(holdingRoot index: Int) throws(SystemError) -> Directory
  /// Returns the entry's name on disk, which may differ from its name in the manifest.
  func localName(of index: Int) -> [UInt8]
}

/// Opens the entries of a `TreeLayout` by their manifest index.
///
/// It opens one name at a time, and never follows a symlink. It keeps the most recent parent folders open, so
/// that visiting entries in manifest order is cheap. Each thread needs its own cursor.
struct TreeCursor {
  private let layout: any TreeLayout
  private let manifest: Manifest
  private var trail = FolderTrail()
  /// The manifest index of each folder in `trail`, by depth.
  private var indices: [Int] = []

  init(_ layout: any TreeLayout) {
    self.layout = layout
    manifest = layout.manifest
  }

  /// Returns the folder that contains the entry at `index`.
  mutating func folder(holding index: Int) throws(SystemError) -> Directory {
    guard let parent = manifest.parent(of: index) else { return try layout.folder(holdingRoot: index) }
    return try folder(at: parent)
  }

  mutating func folder(at index: Int) throws(SystemError) -> Directory {
    let depth: Int = manifest.depth(of: index)
    if depth < trail.count, indices[depth] == index { return try trail.folder(at: depth) }
    let name: [UInt8] = layout.localName(of: index)
    let opened: Directory = try folder(holding: index).openDirectory(name)
    trail.enter(opened, named: name, at: depth)
    indices.removeSubrange(depth...)
    indices.append(index)
    return opened
  }

  mutating func status(of index: Int) throws(SystemError) -> FileStatus? {
    try folder(holding: index).status(of: layout.localName(of: index))
  }

  mutating func file(at index: Int, forWriting: Bool = false) throws(SystemError) -> File {
    try folder(holding: index).openFile(layout.localName(of: index), forWriting: forWriting)
  }
}
