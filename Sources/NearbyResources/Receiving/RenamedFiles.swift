import NearbyPlatform
import NearbyWire

/// Guesses, by size, time and name, which of the inbox's files an update offers under another path.
///
/// `UpdateSurvey` adds the files that the update displaces, and then calls `match`. A wrong guess costs only
/// time, because the bytes are compared before a file is reused or removed.
struct RenamedFiles {
  /// A file in the inbox that the update displaces.
  struct Old: Sendable {
    /// The file's path, relative to the inbox.
    let path: [UInt8]
    let status: FileStatus
  }

  /// The attributes by which an old file and an offered file are matched. A move preserves them.
  private struct MatchKey: Hashable {
    let size: Int64
    var time: FileTime?
    var name: [UInt8]?
  }

  /// The number of passes in which `match` pairs old and offered files. The first compares size, time and
  /// name, and the last only size.
  private static let passCount: Int = 4

  private var files: [Old] = []

  /// Adds the file `name`, or all files beneath the folder `name`. Entries that are unreadable or not on
  /// `device` are skipped.
  mutating func add(_ name: [UInt8], in parent: Directory, at path: LocalPath, on device: UInt64) throws {
    guard let status = try? parent.status(of: name), status.device == device else { return }
    if status.kind == .file { files.append(Old(path: path.bytes, status: status)) }
    guard status.kind == .directory, path.components.count < ResourceLimits.depth,
      let folder = try? parent.openDirectory(name)
    else { return }
    try Task.checkCancellation()
    for child in (try? folder.names()) ?? [] {
      try add(child, in: folder, at: path.appending(child), on: device)
    }
  }

  /// Returns the likely old file for each of the `offered` manifest indices that has one. The most specific
  /// matches are made first, and no old file is used twice.
  func match(_ offered: [Int], of manifest: Manifest) -> [Int: Old] {
    var matches: [Int: Old] = [:]
    var used: Set<Int> = []
    // An offered file whose path exists in the inbox was probably edited in place. It is matched with another
    // file only in the first two passes, which need the same name or the exact time.
    let oldPaths = Set(files.map(\.path))
    for rank in 0..<Self.passCount where used.count < min(files.count, offered.count) {
      var waiting: [MatchKey?: [Int]] = Dictionary(
        grouping: files.indices.reversed().filter { !used.contains($0) }
      ) {
        Self.matchKey(
          rank, files[$0].status.size, files[$0].status.modified, LocalPath(bytes: files[$0].path).name)
      }
      for index in offered
      where matches[index] == nil && (rank < 2 || !oldPaths.contains(manifest.path(of: index))) {
        guard
          let key = Self.matchKey(
            rank, manifest[index].size, manifest[index].modified, manifest.name(of: index)),
          let position = waiting[key]?.popLast()
        else { continue }
        matches[index] = files[position]
        used.insert(position)
      }
    }
    return matches
  }

  /// Returns a file's key for the matching pass `rank`, or nil if the file takes no part in that pass.
  private static func matchKey(_ rank: Int, _ size: Int64, _ time: FileTime, _ name: [UInt8]) -> MatchKey? {
    // Empty files can be distinguished only by their names.
    guard size > 0 || rank == 0 else { return nil }
    // FAT stores times with a precision of 2 s.
    let roughTime = FileTime(seconds: time.seconds & ~1)
    return switch rank {
    case 0: MatchKey(size: size, time: roughTime, name: name)
    case 1: MatchKey(size: size, time: time)
    case 2: MatchKey(size: size, time: roughTime)
    default: size < EngineLimits.smallestTellingSize ? nil : MatchKey(size: size)
    }
  }
}
