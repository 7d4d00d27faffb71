/// The chain of folders from the top of a tree down to the folder that a walk is in. Code that scans, copies
/// or removes a tree uses it.
///
/// Only a few of the folders stay open, so that a deep tree does not exhaust the process's descriptors. A
/// closed folder is reopened when the walk returns to it, one name at a time and never through a symlink.
/// Callers must not keep the folders open themselves.
package struct FolderTrail {
  /// The number of folders at the deep end of the trail that stay open.
  private static let window: Int = 8
  /// The distance between further folders that stay open, starting with the top. It bounds the number of
  /// folders that must be reopened.
  private static let spacing: Int = 32

  /// The folder at each depth, where 0 is the top. `folder` is nil while that folder is closed.
  private var steps: [(name: [UInt8], folder: Directory?)] = []

  package init() {}

  package init(from top: Directory) { enter(top, named: [], at: 0) }

  package var count: Int { steps.count }

  /// Makes `folder` the end of the trail, at `depth`. Unless `depth` is 0, `folder` must be a child of the
  /// folder at `depth - 1`.
  package mutating func enter(_ folder: Directory, named name: [UInt8], at depth: Int) {
    steps.removeSubrange(depth...)
    steps.append((name, folder))
    let depthToClose: Int = depth - Self.window
    if depthToClose > 0, !depthToClose.isMultiple(of: Self.spacing) { steps[depthToClose].folder = nil }
  }

  /// Opens the folder `name` inside the folder at `depth - 1`, and makes it the end of the trail.
  @discardableResult
  package mutating func enter(_ name: [UInt8], at depth: Int) throws(SystemError) -> Directory {
    let opened: Directory = try folder(at: depth - 1).openDirectory(name)
    enter(opened, named: name, at: depth)
    return opened
  }

  /// Returns the folder at `depth`, which must be less than `count`. If the folder has to be reopened, the
  /// deeper folders are removed from the trail.
  package mutating func folder(at depth: Int) throws(SystemError) -> Directory {
    if let open = steps[depth].folder { return open }
    return try enter(steps[depth].name, at: depth)
  }
}

extension FolderTrail {
  /// Removes `name`, with everything in it, from the folder at `depth`.
  mutating func removeTree(_ name: [UInt8], at depth: Int) throws(SystemError) {
    guard let status = try folder(at: depth).status(of: name) else { return }
    guard status.kind == .directory else {
      try folder(at: depth).remove(name)
      return
    }
    if status.permissions & 0o700 != 0o700 { try folder(at: depth).setPermissions(0o700, of: name) }
    let children: [[UInt8]] = try enter(name, at: depth + 1).names()
    for child in children { try removeTree(child, at: depth + 1) }
    steps.removeSubrange((depth + 1)...)
    try folder(at: depth).removeEmptyDirectory(name)
  }
}
