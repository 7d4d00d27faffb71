import NearbyPlatform
import NearbyWire

/// The exclude patterns that the scan of an update applied, and the git repositories whose ignore rules it
/// followed.
///
/// `Sender` uses them when the receiver asks about strays, which are entries that only the receiver has. The
/// update leaves a stray in place if these rules exclude it.
struct SourceRules: Sendable {
  /// The local path and the exclude patterns of each top-level folder, by its offered name.
  var roots: [[UInt8]: (path: LocalPath, patterns: ExcludePatterns)] = [:]
  /// The offered paths of the entries that the scan excluded. They are answered from this set, because git
  /// fails when asked about a symlink as if it were a folder.
  var excluded: Set<[UInt8]> = []
  var gitTops: GitIgnore.Tops = [:]

  /// Returns, for each stray, whether the rules exclude it. The stray's parent folders are assumed not to be
  /// excluded. The call blocks.
  func exclude(_ strays: [Stray]) throws -> [Bool] {
    var answers: [Bool] = []
    var forGit: [(position: Int, path: LocalPath, isFolder: Bool)] = []
    for stray in strays {
      let names: [[UInt8]] = stray.path.components
      guard names.count > 1, let root = roots[names[0]] else {
        throw WireError("a receiver asked about a path outside the offer")
      }
      let isMatched: Bool =
        excluded.contains(stray.path.bytes)
        || root.patterns.match(
          names[names.count - 1], isFolder: stray.isFolder, within: Array(names[1..<names.count - 1]))
      if !isMatched, !gitTops.isEmpty {
        forGit.append(
          (answers.count, names.dropFirst().reduce(root.path) { $0.appending($1) }, stray.isFolder))
      }
      answers.append(isMatched)
    }
    for position in try GitIgnore.ignored(among: forGit, under: gitTops) { answers[position] = true }
    return answers
  }
}
