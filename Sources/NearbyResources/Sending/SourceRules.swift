import NearbyPlatform
import NearbyWire

/// The rules by which a scan left things out, kept so that an update can apply them to what only the receiver has.
struct SourceRules: Sendable {
  /// The top-level folders, by offered name.
  var roots: [[UInt8]: (path: LocalPath, patterns: ExcludePatterns)] = [:]
  /// The offered paths of what the scan excluded. Git cannot be asked about such a link as if it were a folder.
  var excluded: Set<[UInt8]> = []
  var gitTops: GitIgnore.Tops = [:]

  /// Blocks. The folders on the way to each stray are taken not to be excluded.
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
