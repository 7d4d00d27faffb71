import NearbyPlatform
import NearbyWire

/// Where a manifest's entries lie on this machine.
protocol TreeLayout: Sendable {
  var manifest: Manifest { get }
  /// The folder that holds a top-level entry.
  func folder(holdingRoot index: Int) throws(SystemError) -> Directory
  func localName(of index: Int) -> [UInt8]
}

/// Reaches entries one name at a time, never through a link, and keeps the nearest folders on the way open.
struct TreeCursor {
  private let layout: any TreeLayout
  private let manifest: Manifest
  private var trail = FolderTrail()
  /// The entry that each folder of the trail is.
  private var indices: [Int] = []

  init(_ layout: any TreeLayout) {
    self.layout = layout
    manifest = layout.manifest
  }

  /// The folder that an entry is in.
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
