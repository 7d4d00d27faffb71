import NearbyPlatform

/// A folder that is created again if it was deleted, but not if its disk was unmounted. The inbox, the outbox
/// and Sent are opened through it, so that files never land beneath an empty mount point.
///
/// The path is missing in both cases, so a small note file records where the folder's disk was mounted. A
/// folder on the same disk as the note files needs no note. Calls block.
package struct AnchoredFolder: Sendable {
  /// The error for a folder whose disk is not mounted.
  package struct DiskGone: Error, CustomStringConvertible {
    /// The folder's last known path, with every symlink resolved.
    package let folder: LocalPath
    package let mountPoint: LocalPath
    /// The file that records the mount point. Deleting it allows the folder to be created again.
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

  /// Describes the folder at `path`. `notes` is the folder for the note file, and must remain available when
  /// the disk is unmounted.
  package init(_ path: LocalPath, notes: LocalPath, observer: (any FileObserver)? = nil) {
    let absolute: LocalPath =
      path.isAbsolute ? path : ((try? LocalPath(".").resolved()) ?? "").appending(path.bytes)
    let digest: UInt128 = contentDigest(Array(absolute.components.joined(separator: "/".utf8)))
    self.path = path
    self.observer = observer
    note = notes.appending("disk-" + String(UInt64(truncatingIfNeeded: digest), radix: 16))
  }

  /// The error that `open` would throw because the folder's disk is not mounted, or nil if the disk is
  /// present.
  package var absence: DiskGone? { checkDisk(against: readNote()) }

  /// Opens the folder. A missing folder is created with access for this user alone. Throws `DiskGone` or
  /// `SystemError`.
  package func open() throws -> Directory {
    let noted: [LocalPath] = readNote()
    if let gone = checkDisk(against: noted) { throw gone }
    let folder = try Directory(creatingPrivate: path, observer: observer)
    // The disk may have been unmounted just before the folder was opened, so it is checked again. From
    // here on, the open descriptor keeps the disk in use.
    if let gone = checkDisk(against: noted) { throw gone }
    // The folder is usable without a note, so a failure to write the note is ignored.
    try? writeNote(replacing: noted)
    return folder
  }

  /// Returns an error if nothing is mounted at the noted mount point and the folder's path does not lead
  /// elsewhere. `noted` is the result of `readNote`.
  private func checkDisk(against noted: [LocalPath]) -> DiskGone? {
    guard noted.count == 2 else { return nil }
    let folder: LocalPath = noted[0]
    let mountPoint: LocalPath = noted[1]
    guard (try? Self.isMountPoint(mountPoint)) != true else { return nil }
    // The user may have pointed a symlink in the path at another disk, which makes the note obsolete.
    if let now = try? path.resolved(), !now.components.starts(with: mountPoint.components) { return nil }
    return DiskGone(folder: folder, mountPoint: mountPoint, note: note)
  }

  /// Returns the two paths in the note file: the folder and its mount point. Returns an empty array if there
  /// is no note.
  private func readNote() -> [LocalPath] {
    guard let file = try? Directory(traversing: note.parent).openFile(note.name) else { return [] }
    var bytes: [UInt8] = Array(repeating: 0, count: Self.longestNote)
    let count: Int = bytes.withUnsafeMutableBytes { (try? file.read(into: $0, at: 0)) ?? 0 }
    return bytes[..<count].split(separator: 0).map { LocalPath(bytes: Array($0)) }
  }

  /// Records the folder's current mount point, or removes the note if the folder is on the same disk as the
  /// note.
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
