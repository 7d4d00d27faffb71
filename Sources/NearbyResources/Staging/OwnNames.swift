import NearbyPlatform

/// The names in one folder that stand for entries of the item being placed, which must not displace one another.
///
/// Inodes cannot tell: FUSE gives each spelling of a name its own, and a new one after a move.
struct OwnNames {
  private var folded: [Int: [[UInt8]]] = [:]
  /// Most never meet a clash, and so need no folding.
  private var recent: [[UInt8]] = []

  mutating func insert(_ name: [UInt8]) { recent.append(name) }

  mutating func contains(_ existing: FileStatus, named name: [UInt8], in folder: Directory) throws -> Bool {
    for name in exchange(&recent, with: []) { folded[NameCandidates.folded(name), default: []].append(name) }
    return try folded[NameCandidates.folded(name), default: []].contains {
      guard $0 != name, let status = try folder.status(of: $0) else { return $0 == name }
      return status.isSameFile(as: existing) || (folder.isRemote && status.stamp == existing.stamp)
    }
  }
}
