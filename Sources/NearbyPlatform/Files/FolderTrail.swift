/// The folders from the top of a tree to the one that a walk is in. Scans, cursors and removals all use it.
///
/// Only a few stay open, so a deep tree does not use up the process's descriptors. The others are opened again when
/// the walk returns to them, one name at a time and never through a link. A caller must not keep them open itself.
package struct FolderTrail {
  /// So many of the deepest folders stay open.
  private static let window: Int = 8
  /// The top stays open too, and one folder at each such distance below it, which keeps the way back short.
  private static let spacing: Int = 32

  private var steps: [(name: [UInt8], folder: Directory?)] = []

  package init() {}

  package init(from top: Directory) { enter(top, named: [], at: 0) }

  package var count: Int { steps.count }

  /// Makes `folder` the end of the trail. It must lie in the folder at `depth - 1`, unless it is the top.
  package mutating func enter(_ folder: Directory, named name: [UInt8], at depth: Int) {
    steps.removeSubrange(depth...)
    steps.append((name, folder))
    let old: Int = depth - Self.window
    if old > 0, !old.isMultiple(of: Self.spacing) { steps[old].folder = nil }
  }

  /// Opens `name` in the folder at `depth - 1`, and makes it the end of the trail.
  @discardableResult
  package mutating func enter(_ name: [UInt8], at depth: Int) throws(SystemError) -> Directory {
    let opened: Directory = try folder(at: depth - 1).openDirectory(name)
    enter(opened, named: name, at: depth)
    return opened
  }

  /// `depth` must be less than `count`. If the folder has to be opened again, the trail then ends there.
  package mutating func folder(at depth: Int) throws(SystemError) -> Directory {
    if let open = steps[depth].folder { return open }
    return try enter(steps[depth].name, at: depth)
  }
}

extension FolderTrail {
  /// Removes an item of the folder at `depth`, and everything in it.
  mutating func removeTree(_ name: [UInt8], at depth: Int) throws(SystemError) {
    guard let status = try folder(at: depth).status(of: name) else { return }
    guard status.kind == .directory else { return try folder(at: depth).remove(name) }
    if status.permissions & 0o700 != 0o700 { try folder(at: depth).setPermissions(0o700, of: name) }
    let children: [[UInt8]] = try enter(name, at: depth + 1).names()
    for child in children { try removeTree(child, at: depth + 1) }
    steps.removeSubrange((depth + 1)...)
    try folder(at: depth).removeEmptyDirectory(name)
  }
}
