import NearbyPlatform
import NearbyResources
import NearbyWire

/// Why a folder stays in the outbox while its files leave.
///
/// Every folder that was made here stays. If it left, the next `mv FILE folder` would make a file of its name, and
/// the one after that would overwrite that file.
enum Keeping: Sendable {
  /// It is new, and it is not yet known which of the others it is.
  case undecided
  /// It was filled at once, as by `cp -r`, and is removed once it has long been empty.
  case copy
  /// It was left empty at first, and stays until the user deletes it.
  case toFill
}

/// What is asked of the list of a kept folder. The calls block.
extension SourceTree {
  var hasOnlyFolders: Bool { !hasUnreadableItems && files.isEmpty }

  /// The time since a name was last added to one of its folders, or taken from one.
  var idleTime: Duration { folders.lazy.map { self.manifest[$0].modified.age }.min() ?? .zero }

  /// The hidden folders of moves to another disk that were cut off. What they hold was delivered already.
  var unfinishedMoves: [Int] { folders.filter { DiskCrossing.token(in: manifest.name(of: $0)) != nil } }

  var folders: [Int] { manifest.indices.filter { manifest[$0].kind == .folder } }

  /// The names that lead to an entry, beginning with the kept folder's own.
  func names(leadingTo index: Int?) -> [[UInt8]] {
    index.map { names(leadingTo: manifest.parent(of: $0)) + [manifest.name(of: $0)] } ?? []
  }

  /// The files that are open for writing, or were written within `quietTime`.
  func restlessFiles(within quietTime: Duration) throws -> [Int] {
    let hasWriters: Bool = try writers().path != nil
    return try files.filter { index in
      guard manifest[index].kind == .file else { return false }
      return try manifest[index].modified.age < quietTime || (hasWriters && open(index).writers == .some)
    }
  }

  /// Removes its folders from `parent` as far as they are empty. Returns whether all have gone.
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
  /// Keeps only one folder open at a time, however deep the way.
  func openDirectory(along names: [[UInt8]]) throws -> Directory {
    try names.reduce(self) { try $0.openDirectory($1) }
  }

  /// A folder copied from a disc is read-only. Returns the permissions that it had, if they were changed.
  @discardableResult
  func allowWriting() throws -> UInt16? {
    let permissions: UInt16 = try status().permissions
    guard permissions & 0o200 == 0 else { return nil }
    try setPermissions(permissions | 0o200)
    return permissions
  }
}
