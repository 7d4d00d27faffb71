import NearbyPlatform
import NearbyWire

/// Finds the offered version-control repositories that a merge with the inbox's folder would corrupt.
///
/// A numbered copy such as `refs/heads/main (1)` corrupts a repository. `Assembly` therefore stages such a
/// repository whole, and `Placement` puts it beside the old repository.
struct Repositories {
  /// A function that returns whether the offered file at `index` has the same bytes as the inbox's file
  /// `existing` in `folder`. The two files have the same size.
  typealias Comparison = (_ index: Int, _ existing: FileStatus, _ folder: Directory) throws -> Bool

  /// The sets of names that identify a repository. A folder is a repository if it has all names of one set.
  /// The last set identifies a bare git repository.
  private static let markerSets: [[[UInt8]]] = [
    [".git"], [".hg"], [".svn"], [".bzr"], [".jj"], ["HEAD", "objects", "refs"],
  ]
  .map { $0.map { Array($0.utf8) } }

  private let tree: StagedTree
  private let manifest: Manifest
  private let onConflict: ReceiveOptions.Conflict

  init(in tree: StagedTree, onConflict: ReceiveOptions.Conflict) {
    self.tree = tree
    self.onConflict = onConflict
    manifest = tree.manifest
  }

  /// Returns the range of manifest indices of each outermost repository in `item` in which a merge would
  /// create a numbered copy. There are none if conflicting files are skipped, or if the tree is an upload.
  func clashing(in item: StagedTree.Item, isIdentical: Comparison) throws -> [Range<Int>] {
    guard onConflict != .skip, item.entries.count > 1, !tree.isStream else { return [] }
    let rule = try MergeRule(tree.area)
    func search(_ index: Int, in parent: Directory) throws -> [Range<Int>] {
      guard manifest[index].kind == .folder, let existing = try status(of: index, in: parent),
        rule.allowsMerging(into: existing, at: manifest.path(of: index))
      else { return [] }
      let folder: Directory = try parent.openDirectory(manifest.name(of: index))
      let children: [Int] = manifest.children(of: index)
      let names = Set<[UInt8]>(children.map(manifest.name))
      let isRepository: Bool = try Self.markerSets.contains { markers in
        try markers.allSatisfy { try names.contains($0) || folder.status(of: $0) != nil }
      }
      guard isRepository else { return try children.flatMap { try search($0, in: folder) } }
      return try children.contains { try clashes($0, in: folder, isIdentical) }
        ? [manifest.subtree(at: index)] : []
    }
    return try manifest.roots(in: item.entries).flatMap { try search($0, in: tree.area.inbox) }
  }

  /// Returns whether merging the entry at `index`, or anything beneath it, into `parent` would create a
  /// numbered copy.
  private func clashes(_ index: Int, in parent: Directory, _ isIdentical: Comparison) throws -> Bool {
    guard let existing = try status(of: index, in: parent) else { return false }
    let name: [UInt8] = manifest.name(of: index)
    let offered: Manifest.Attributes = manifest[index]
    guard offered.kind != .folder, existing.kind != .directory else {
      guard offered.kind == .folder, existing.kind == .directory else { return true }
      let folder: Directory = try parent.openDirectory(name)
      return try manifest.children(of: index).contains { try clashes($0, in: folder, isIdentical) }
    }
    guard onConflict == .rename else { return false }
    if offered.kind == .link {
      return try existing.kind != .symlink
        || parent.symlinkTarget(of: name) != manifest.symlinkTarget(of: index)
    }
    guard existing.kind == .file, existing.size == offered.size else { return true }
    return try offered.size > 0 && !isIdentical(index, existing, parent)
  }

  private func status(of index: Int, in folder: Directory) throws -> FileStatus? {
    try folder.statusUnlessForbidden(of: manifest.name(of: index))
  }
}
