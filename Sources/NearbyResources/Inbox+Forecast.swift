import NearbyPlatform
import NearbyWire

extension Inbox {
  /// Estimates how many of the inbox's files and symlinks the update `offer` would move to `Replaced`, so
  /// that the user can be told before accepting. It compares sizes and times, and reads no content.
  package func filesDisplaced(by offer: ResourceOffer) async throws -> Int {
    let manifest: Manifest = offer.incoming.manifest
    return try await onBlockingThreads { [path] in
      guard let folder = try? Directory(at: path) else { return 0 }
      return try manifest.roots.reduce(0) {
        try $0 + folder.filesDisplaced(at: manifest.name(of: $1), by: $1, of: manifest, depth: 0)
      }
    }
  }
}

extension Directory {
  /// Counts the files and symlinks at or beneath `name` that an update would displace. `index` is the offered
  /// entry of that name, or nil if the offer has none. A folder that cannot be listed counts as one file.
  fileprivate func filesDisplaced(at name: [UInt8], by index: Int?, of manifest: Manifest, depth: Int) throws
    -> Int
  {
    guard let old = try? status(of: name) else { return 0 }
    guard old.kind == .directory else {
      guard let index, manifest[index].kind != .folder else { return 1 }
      if old.kind == .symlink {
        return (try? symlinkTarget(of: name)) == manifest.symlinkTarget(of: index) ? 0 : 1
      }
      return Stems.Member(index, of: manifest).resembles(old) ? 0 : 1
    }
    try Task.checkCancellation()
    guard depth < ResourceLimits.depth, let folder = try? openDirectory(name), let names = try? folder.names()
    else { return 1 }
    let children: [Int] = index.map(manifest.children) ?? []
    let offered = Dictionary(children.map { (manifest.name(of: $0), $0) }) { first, _ in first }
    return try names.reduce(0) {
      try $0 + folder.filesDisplaced(at: $1, by: offered[$1], of: manifest, depth: depth + 1)
    }
  }
}
