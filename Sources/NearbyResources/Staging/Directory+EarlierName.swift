import NearbyPlatform
import NearbyWire

extension Directory {
  /// Returns the name, possibly numbered, that an earlier commit gave the top-level entry `root` in this
  /// folder. The entry is recognised by its size and time. Returns nil if nothing matches.
  func earlierName(of root: Int, in manifest: Manifest) -> [UInt8]? {
    let attributes: Manifest.Attributes = manifest[root]
    let names = NameCandidates(manifest.name(of: root), isFolder: attributes.kind == .folder)
    var found: [UInt8]?
    for (name, status) in (try? names.versions(in: self)) ?? [] {
      let hasOfferedTime: Bool = attributes.modified.isKept(as: status.modified)
      // A merge changes a folder's time, so the first folder matches unless a later folder has the offered
      // time.
      let isMatch: Bool =
        if attributes.kind == .folder {
          status.kind == .directory && (found == nil || hasOfferedTime)
        } else {
          hasOfferedTime && (status.kind == .symlink || status.size == attributes.size)
        }
      if isMatch { found = name }
    }
    return found
  }
}
