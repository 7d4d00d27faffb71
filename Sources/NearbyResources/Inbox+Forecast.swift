import NearbyPlatform
import NearbyWire

/// What an update would do to the inbox, for the question about it.
extension Inbox {
  /// How many files and links would move to `Replaced`. It reads no file, so it goes by sizes and times.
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
  /// `index` is the offered entry of that name, if there is one. What cannot be looked into counts as one file.
  fileprivate func filesDisplaced(at name: [UInt8], by index: Int?, of manifest: Manifest, depth: Int) throws
    -> Int
  {
    guard let old = try? status(of: name) else { return 0 }
    guard old.kind == .directory else {
      guard let index, manifest[index].kind != .folder else { return 1 }
      if old.kind == .link {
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
