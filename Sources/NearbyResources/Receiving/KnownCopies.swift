import NearbyPlatform
import NearbyPlatformStorage

/// A cache file that records which inbox entries were found equal to a sender's entries, so that the next
/// update need not read them.
///
/// `UpdateSurvey` loads it and `Placement` saves it. It holds one digest for each equal pair, made from the
/// two entries' marks. A mark is a digest of an entry's size, times and inode, so any change to the entry
/// changes it. Losing or damaging the file only costs a comparison, so it is never flushed.
struct KnownCopies: Sendable {
  private static let folderName: String = "known-copies"

  private let file: LocalPath

  /// Locates the cache file in the folder `notes`. `subject` must uniquely identify the sender and the
  /// updated folder.
  init(of subject: [UInt8], in notes: LocalPath) {
    file = notes.appending(Self.folderName).appending(ResourceID(derivedFrom: subject).description)
  }

  /// Returns the digest that records that the sender's entry with the mark `theirs` equals the inbox's entry
  /// `ours`. Returns nil if the sender gave no mark.
  static func pair(theirs: UInt64, ours: FileStatus) -> UInt64? {
    guard theirs != 0 else { return nil }
    return withUnsafeBytes(of: (theirs, ours.stampWithInode)) {
      UInt64(truncatingIfNeeded: contentDigest($0))
    }
  }

  /// Removes the cache files that have not been written for as long as receipts are kept.
  static func removeOld(in notes: LocalPath) {
    guard let folder = try? Directory(at: notes.appending(folderName)), let names = try? folder.names() else {
      return
    }
    for name in names
    where (try? folder.status(of: name))?.modified.age ?? .zero > EngineLimits.receiptLifetime {
      try? folder.remove(name)
    }
  }

  /// Returns up to `count` stored pair digests. A missing or unreadable file gives an empty set.
  func load(atMost count: Int) -> Set<UInt64> {
    guard let stored = try? Directory(at: file.parent).openFile(file.name),
      let size = try? stored.status().size
    else { return [] }
    var pairs: [UInt64] = Array(repeating: 0, count: min(Int(size) / MemoryLayout<UInt64>.size, count))
    _ = pairs.withUnsafeMutableBytes { try? stored.read(into: $0, at: 0) }
    return Set(pairs)
  }

  func save(_ pairs: [UInt64]) {
    guard let folder = try? Directory(creating: file.parent, permissions: 0o700) else { return }
    try? folder.remove(file.name)
    try? pairs.withUnsafeBytes { try folder.createFile(file.name).write($0, at: 0) }
  }
}
