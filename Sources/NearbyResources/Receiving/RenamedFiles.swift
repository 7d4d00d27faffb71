import NearbyPlatform
import NearbyWire

/// Guesses which of the inbox's files an update offers under another path, by size, time and name.
///
/// `UpdateSurvey` fills it. A wrong guess costs only time, since bytes are compared before they are used or removed.
struct RenamedFiles {
  /// A file that the update displaces.
  struct Old: Sendable {
    /// From the inbox down.
    let path: [UInt8]
    let status: FileStatus
  }

  /// Something that a file keeps when it is moved.
  private struct Sign: Hashable {
    let size: Int64
    var time: FileTime?
    var name: [UInt8]?
  }

  private static let signCount: Int = 4

  private var files: [Old] = []

  /// Adds a file, or all the files in a folder. What cannot be read is passed over.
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

  /// Pairs offered files with old ones, the surest first. No old file is used twice.
  func match(_ offered: [Int], of manifest: Manifest) -> [Int: Old] {
    var matches: [Int: Old] = [:]
    var used: Set<Int> = []
    // A file that was edited in place has its own old version to build on, unless its exact time says otherwise.
    let oldPaths = Set(files.map(\.path))
    for rank in 0..<Self.signCount where used.count < min(files.count, offered.count) {
      var waiting: [Sign?: [Int]] = Dictionary(
        grouping: files.indices.reversed().filter { !used.contains($0) }
      ) {
        Self.sign(
          rank, files[$0].status.size, files[$0].status.modified, LocalPath(bytes: files[$0].path).name)
      }
      for index in offered
      where matches[index] == nil && (rank < 2 || !oldPaths.contains(manifest.path(of: index))) {
        guard
          let sign = Self.sign(
            rank, manifest[index].size, manifest[index].modified, manifest.name(of: index)),
          let position = waiting[sign]?.popLast()
        else { continue }
        matches[index] = files[position]
        used.insert(position)
      }
    }
    return matches
  }

  private static func sign(_ rank: Int, _ size: Int64, _ time: FileTime, _ name: [UInt8]) -> Sign? {
    // Empty files are all alike, so only their names tell them apart.
    guard size > 0 || rank == 0 else { return nil }
    // FAT keeps times to 2 s.
    let roughTime = FileTime(seconds: time.seconds & ~1)
    return switch rank {
    case 0: Sign(size: size, time: roughTime, name: name)
    case 1: Sign(size: size, time: time)
    case 2: Sign(size: size, time: roughTime)
    default: size < EngineLimits.smallestTellingSize ? nil : Sign(size: size)
    }
  }
}
