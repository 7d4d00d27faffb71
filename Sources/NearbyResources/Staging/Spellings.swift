import NearbyPlatform

/// How one folder spells its names. A file system that ignores case finds `FOO.txt` and lists `foo.txt`.
///
/// An update uses it. The folder is listed at most once, and only if it answers to two spellings of a name.
final class Spellings {
  private let folder: Directory
  /// The folder's names, by their folded form.
  private var listing: [Int: [[UInt8]]]?

  init(in folder: Directory) { self.folder = folder }

  /// The name under which the folder lists what it finds as `name`.
  func listed(_ name: [UInt8]) throws -> [UInt8] {
    let text = String(decoding: name, as: UTF8.self)
    let spellings: Set<[UInt8]> = [name, Array(text.uppercased().utf8), Array(text.lowercased().utf8)]
    let found: [[UInt8]] = try spellings.filter { try folder.statusUnlessForbidden(of: $0) != nil }
    guard found.count > 1, found.contains(name) else { return name }
    listing = try listing ?? Dictionary(grouping: folder.names(), by: NameCandidates.folded)
    let alike: [[UInt8]] = listing?[NameCandidates.folded(name)] ?? []
    return alike.count == 1 ? alike[0] : name
  }

  /// Makes the folder list `name` as it is written, unless its present spelling is `wanted` too.
  func adopt(_ name: [UInt8], unlessAmong wanted: Set<[UInt8]>, after flusher: Flusher) throws {
    let old: [UInt8] = try listed(name)
    guard old != name, !wanted.contains(old), let status = try folder.status(of: old) else { return }
    // FUSE cannot flush an open folder once it has been renamed under another spelling.
    try flusher.finish()
    // Most such file systems take a direct rename for one that changes nothing.
    let interim: [UInt8] = try Move(item: status, name: old, source: folder, destination: folder)
      .performKeepingBoth(as: Array("ferry-renaming".utf8), mayLink: false)
    // The name has just been vacated, but FUSE may still remember it as taken.
    try folder.rename(interim, to: name, in: folder, replacing: true)
    try folder.flush()
  }
}
