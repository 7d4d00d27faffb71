import NearbyPlatform
import NearbyResources
import NearbyWire

/// The kind of a kept folder, which is a folder that stays in the outbox while its files are sent and
/// archived.
///
/// `OutboxScheduler` keeps every folder that was created in the outbox. If such a folder were archived, the
/// next `mv FILE folder` would create a file of that name, and a further `mv` would overwrite that file.
enum KeptFolderKind: Sendable {
  /// The folder is new, and no inspection has decided its kind yet.
  case undecided
  /// The folder was filled at once, as by `cp -r`. It is removed after it has been empty for a long time.
  case copy
  /// The folder was left empty at first, for the user to fill. It stays until the user deletes it.
  case toFill
}

/// Queries and operations on the scanned tree of a kept folder. The methods that access files block.
extension SourceTree {
  var hasOnlyFolders: Bool { !hasUnreadableItems && files.isEmpty }

  /// The time since an entry was last added to or removed from any of the tree's folders.
  var idleTime: Duration { folders.lazy.map { self.manifest[$0].modified.age }.min() ?? .zero }

  /// The indices of the hidden folders that an interrupted `CrossDiskMove` has left. Their content is already
  /// delivered.
  var unfinishedMoves: [Int] { folders.filter { CrossDiskMove.token(in: manifest.name(of: $0)) != nil } }

  var folders: [Int] { manifest.indices.filter { manifest[$0].kind == .folder } }

  /// Returns the path components of an entry, beginning with the kept folder's name. A nil index gives no
  /// components.
  func names(leadingTo index: Int?) -> [[UInt8]] {
    guard let index else { return [] }
    return names(leadingTo: manifest.parent(of: index)) + [manifest.name(of: index)]
  }

  /// Returns the indices of the files that are open for writing or were modified within the last `quietTime`.
  func unsettledFiles(within quietTime: Duration) throws -> [Int] {
    let hasWriters: Bool = try writers().path != nil
    return try files.filter { index in
      guard manifest[index].kind == .file else { return false }
      return try manifest[index].modified.age < quietTime || (hasWriters && open(index).writers == .some)
    }
  }

  /// Removes the tree's folders from `parent`, children first, and stops at the first failure. Returns
  /// whether all folders were removed.
  func removeEmptyFolders(from parent: Directory) -> Bool {
    folders.reversed().allSatisfy { index in
      let holder: Directory? = try? parent.openDirectory(along: names(leadingTo: manifest.parent(of: index)))
      if index > 0 { _ = try? holder?.allowWriting() }
      return (try? holder?.removeEmptyDirectory(manifest.name(of: index))) != nil
    }
  }
}

extension Manifest.Attributes {
  var modified: FileTime { FileTime(seconds: seconds, nanoseconds: nanoseconds) }
}

extension Directory {
  /// Opens a nested folder, one path component at a time, without keeping the intermediate folders open.
  func openDirectory(along names: [[UInt8]]) throws -> Directory {
    try names.reduce(self) { try $0.openDirectory($1) }
  }

  /// Gives the owner write permission, which a folder copied from read-only media lacks. Returns the previous
  /// permissions, or nil if they needed no change.
  @discardableResult
  func allowWriting() throws -> UInt16? {
    let permissions: UInt16 = try status().permissions
    guard permissions & 0o200 == 0 else { return nil }
    try setPermissions(permissions | 0o200)
    return permissions
  }
}
