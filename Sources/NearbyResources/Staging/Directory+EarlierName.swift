import NearbyPlatform
import NearbyWire

extension Directory {
  /// Finds a top-level item that was moved here just before a crash, by its size and time.
  func earlierName(of root: Int, in manifest: Manifest) -> [UInt8]? {
    let attributes: Manifest.Attributes = manifest[root]
    let names = NameCandidates(manifest.name(of: root), isFolder: attributes.kind == .folder)
    var found: [UInt8]?
    for (name, status) in (try? names.versions(in: self)) ?? [] {
      // A folder that was merged into has the time of the merge.
      let isMatch: Bool =
        attributes.kind == .folder
        ? status.kind == .directory && (found == nil || attributes.modified.isKept(as: status.modified))
        : attributes.modified.isKept(as: status.modified)
          && (status.kind == .link || status.size == attributes.size)
      if isMatch { found = name }
    }
    return found
  }
}
