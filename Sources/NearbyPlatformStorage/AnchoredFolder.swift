import NearbyPlatform

/// A folder that is made again when it was deleted, but not when its disk was unmounted.
///
/// Both look the same from the folder's path, so a small file notes where its disk was mounted. There is no
/// such file for a folder on the same disk as the notes. The calls block.
package struct AnchoredFolder: Sendable {
  package struct DiskGone: Error, CustomStringConvertible {
    /// Where the folder was, with every link resolved.
    package let folder: LocalPath
    package let mountPoint: LocalPath
    package let note: LocalPath

    package var description: String {
      "the disk that holds \"\(folder)\" is gone: nothing is mounted at \"\(mountPoint)\". It goes on when the "
        + "disk is back. If the disk has left for good, delete \"\(note)\"."
    }
  }

  private static let longestNote: Int = 8192

  package let path: LocalPath
  private let note: LocalPath
  private let observer: (any FileObserver)?

  /// `notes` is a folder that stays when the disk goes.
  package init(_ path: LocalPath, notes: LocalPath, observer: (any FileObserver)? = nil) {
    let absolute: LocalPath =
      path.isAbsolute ? path : ((try? LocalPath(".").resolved()) ?? "").appending(path.bytes)
    let digest: UInt128 = contentDigest(Array(absolute.components.joined(separator: "/".utf8)))
    self.path = path
    self.observer = observer
    note = notes.appending("disk-" + String(UInt64(truncatingIfNeeded: digest), radix: 16))
  }

  /// Nil unless the disk is gone.
  package var absence: DiskGone? { absence(from: readNote()) }

  /// Opens the folder, making it private if it is missing. Throws `DiskGone` or `SystemError`.
  package func open() throws -> Directory {
    let noted: [LocalPath] = readNote()
    if let gone = absence(from: noted) { throw gone }
    let folder = try Directory(creatingPrivate: path, observer: observer)
    // The disk may have gone just before the folder was opened. From now on the descriptor holds it.
    if let gone = absence(from: noted) { throw gone }
    // Without a note the folder still serves.
    try? writeNote(replacing: noted)
    return folder
  }

  private func absence(from noted: [LocalPath]) -> DiskGone? {
    guard noted.count == 2, (try? Self.isMountPoint(noted[1])) != true else { return nil }
    // A link on the way may have been pointed at another disk.
    if let now = try? path.resolved(), !now.components.starts(with: noted[1].components) { return nil }
    return DiskGone(folder: noted[0], mountPoint: noted[1], note: note)
  }

  /// The folder and its mount point, or nothing.
  private func readNote() -> [LocalPath] {
    guard let file = try? Directory(traversing: note.parent).openFile(note.name) else { return [] }
    var bytes: [UInt8] = Array(repeating: 0, count: Self.longestNote)
    let count: Int = bytes.withUnsafeMutableBytes { (try? file.read(into: $0, at: 0)) ?? 0 }
    return bytes[..<count].split(separator: 0).map { LocalPath(bytes: Array($0)) }
  }

  private func writeNote(replacing noted: [LocalPath]) throws {
    let notes = try Directory(at: note.parent)
    guard try notes.status().device != Self.device(of: path) else {
      if !noted.isEmpty { try notes.remove(note.name) }
      return
    }
    let folder: LocalPath = try path.resolved()
    var mountPoint: LocalPath = folder
    while try !Self.isMountPoint(mountPoint) { mountPoint = mountPoint.parent }
    guard noted != [folder, mountPoint] else { return }
    let draft: [UInt8] = note.name + ".new".utf8
    try notes.remove(draft)
    let file: File = try notes.createFile(draft, permissions: 0o600)
    try (folder.bytes + [0] + mountPoint.bytes).withUnsafeBytes { try file.write($0, at: 0) }
    try file.flush()
    try file.close()
    try notes.rename(draft, to: note.name, in: notes, replacing: true)
    try notes.flush()
  }

  private static func isMountPoint(_ path: LocalPath) throws(SystemError) -> Bool {
    if path.components.isEmpty { return true }
    return try device(of: path) != device(of: path.parent)
  }

  private static func device(of path: LocalPath) throws(SystemError) -> UInt64 {
    try Directory(traversing: path).status().device
  }
}
