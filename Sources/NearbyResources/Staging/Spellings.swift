import NearbyPlatform

/// Finds and corrects the spelling of names in one folder. A file system that ignores case may find `FOO.txt`
/// but list it as `foo.txt`.
///
/// Updates use it. The folder is listed at most once, and only if two spellings of a name both exist in it.
final class Spellings {
  private let folder: Directory
  /// The folder's names, grouped by `NameCandidates.folded`. It is nil until the folder is listed.
  private var listing: [Int: [[UInt8]]]?

  init(in folder: Directory) { self.folder = folder }

  /// Returns the spelling with which the folder lists the entry that a look-up of `name` finds.
  func listed(_ name: [UInt8]) throws -> [UInt8] {
    let text = String(decoding: name, as: UTF8.self)
    let spellings: Set<[UInt8]> = [name, Array(text.uppercased().utf8), Array(text.lowercased().utf8)]
    let found: [[UInt8]] = try spellings.filter { try folder.statusUnlessForbidden(of: $0) != nil }
    guard found.count > 1, found.contains(name) else { return name }
    listing = try listing ?? Dictionary(grouping: folder.names(), by: NameCandidates.folded)
    let alike: [[UInt8]] = listing?[NameCandidates.folded(name)] ?? []
    return alike.count == 1 ? alike[0] : name
  }

  /// Renames an entry so that the folder lists it exactly as `name`. It does nothing if the current spelling
  /// is also in `wanted`.
  func adopt(_ name: [UInt8], unlessAmong wanted: Set<[UInt8]>, after flusher: Flusher) throws {
    let old: [UInt8] = try listed(name)
    guard old != name, !wanted.contains(old), let status = try folder.status(of: old) else { return }
    // FUSE cannot flush an open folder once it has been renamed under another spelling.
    try flusher.finish()
    // Most file systems that ignore case do nothing for a direct rename, so the entry takes a temporary name
    // first.
    let interim: [UInt8] = try Move(item: status, name: old, source: folder, destination: folder)
      .performKeepingBoth(as: Array("ferry-renaming".utf8), mayLink: false)
    // The name is free, but FUSE may still have it cached as taken, so the rename must be allowed to replace.
    try folder.rename(interim, to: name, in: folder, replacing: true)
    try folder.flush()
  }
}
