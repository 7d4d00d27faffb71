import NearbyPlatform

/// The names in one inbox folder that already belong to entries of the item being placed. `EntryPlacer` uses
/// it so that the item's entries never replace one another on a file system that ignores case.
///
/// Inode numbers alone are not enough, because FUSE gives each spelling of a name its own inode number, and a
/// new number after a move.
struct OwnNames {
  /// The names, grouped by `NameCandidates.folded`.
  private var folded: [Int: [[UInt8]]] = [:]
  /// The names that are not in `folded` yet. Folding is deferred because most items have no name conflict.
  private var recent: [[UInt8]] = []

  mutating func insert(_ name: [UInt8]) { recent.append(name) }

  /// Returns whether the entry `existing`, which `folder` finds under `name`, is one of the item's own
  /// entries.
  mutating func contains(_ existing: FileStatus, named name: [UInt8], in folder: Directory) throws -> Bool {
    for name in exchange(&recent, with: []) { folded[NameCandidates.folded(name), default: []].append(name) }
    return try folded[NameCandidates.folded(name), default: []].contains {
      guard $0 != name, let status = try folder.status(of: $0) else { return $0 == name }
      return status.isSameFile(as: existing) || (folder.isRemote && status.stamp == existing.stamp)
    }
  }
}
