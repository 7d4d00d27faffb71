import NearbyPlatform
import NearbyWire

extension StagedTree {
  /// Keeps the offered folders and files that an earlier attempt staged, and removes everything else from the
  /// staging area. Returns the size of each kept file, by manifest index. The kept bytes are not verified
  /// yet. Files that are empty or longer than offered are removed. In an area that small items share, nothing
  /// is kept or removed.
  func keepEarlierFiles() throws -> [Int: Int64] {
    guard !StagingArea.Kind.shared.matches(area.name) else { return [:] }
    var sizes: [Int: Int64] = [:]
    var rest: Range<Int> = items[0].entries
    try keepEarlierFiles(of: area.folder, depth: 0, rest: &rest, sizes: &sizes)
    return sizes
  }

  /// Keeps or removes the entries of one staged folder, and consumes their manifest indices from `rest`. It
  /// works from the folder's listing, because on some file systems a look-up by name would match another
  /// spelling.
  private func keepEarlierFiles(
    of folder: Directory, depth: Int, rest: inout Range<Int>, sizes: inout [Int: Int64]
  )
    throws
  {
    var unwanted = Set<[UInt8]>(try folder.names())
    while let index = rest.first, manifest.depth(of: index) >= depth, !unwanted.isEmpty {
      rest = rest.dropFirst()
      guard manifest.depth(of: index) == depth, survey?.isUpToDate(index) != true else { continue }
      let name: [UInt8] = localName(of: index)
      guard unwanted.contains(name), let status = try folder.status(of: name) else { continue }
      let isFolder: Bool = status.kind == .directory && manifest[index].kind == .folder
      guard isFolder || (status.kind == .file && status.size > 0 && status.size <= manifest[index].size)
      else {
        continue
      }
      unwanted.remove(name)
      if status.permissions & 0o200 == 0 { try folder.setPermissions(status.permissions | 0o200, of: name) }
      if isFolder {
        findings.withLock { _ = $0.keptFolders.insert(index) }
        try keepEarlierFiles(of: try folder.openDirectory(name), depth: depth + 1, rest: &rest, sizes: &sizes)
      } else {
        if status.modified != manifest[index].modified {
          try folder.setModified(manifest[index].modified, of: name)
        }
        sizes[index] = status.size
      }
    }
    for name in unwanted { try folder.removeTree(name) }
  }
}
