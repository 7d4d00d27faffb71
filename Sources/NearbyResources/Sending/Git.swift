import Nearby
import NearbyPlatform

/// Runs git for one scan, so that the answers depend on the folder and the user's settings alone.
final class Git {
  static let marker: [UInt8] = Array(".git".utf8)

  /// Git's other variables choose a repository or change how it reads a path, as they do inside a hook.
  private let command: [String] =
    ["env"]
    + ThisProcess.environment.keys.filter { $0.hasPrefix("GIT_") && !$0.hasPrefix("GIT_CONFIG") }
    .flatMap { ["-u", $0] }
    // A repository's own settings could otherwise name a program for git to run.
    + ["GIT_DISCOVERY_ACROSS_FILESYSTEM=1", "git", "-c", "core.fsmonitor=false"]
  private var repositories: [LocalPath: Bool] = [:]
  private var emptyRepository: LocalPath?

  deinit {
    if let path = emptyRepository { try? Directory(traversing: path.parent).removeTree(path.name) }
  }

  /// Whether the `.git` in `folder` is a repository or points to one.
  func hasRepository(_ folder: LocalPath) throws -> Bool {
    if let known = repositories[folder] { return known }
    let question: [[UInt8]] =
      (command + ["rev-parse", "--resolve-git-dir"]).map { Array($0.utf8) } + [
        folder.appending(Self.marker).bytes
      ]
    let answer: Bool = try ChildProcess.output(of: question, silenced: true).0 == .exited(0)
    repositories[folder] = answer
    return answer
  }

  /// Returns what git prints in `folder`. Git reads `.gitignore` only in a repository, so a `looseTop`, which is a
  /// folder that has none, is given an empty one that lies elsewhere.
  func run(
    _ arguments: [String], on path: LocalPath? = nil, in folder: LocalPath, looseTop: LocalPath?,
    input: [UInt8]? = nil
  )
    throws
    -> [UInt8]
  {
    var words: [[UInt8]] = command.map { Array($0.utf8) } + [Array("-C".utf8), folder.bytes]
    if let looseTop {
      words.append(try "--git-dir=".utf8 + standIn().bytes)
      words.append("--work-tree=".utf8 + looseTop.bytes)
    }
    words += arguments.map { Array($0.utf8) }
    if let path { words.append(path.bytes) }
    let (ending, output) = try ChildProcess.output(of: words, input: input)
    // A question about certain paths ends with 1 if the answer is no.
    if ending == .exited(0) || ((path != nil || input != nil) && ending == .exited(1)) { return output }
    let cause: String = ending == .exited(127) ? "git is not installed" : "git failed there"
    throw NearbyError(.sourceUnreadable, "cannot tell what git ignores in \"\(folder)\": \(cause)")
  }

  /// Makes the least that git takes for a repository.
  private func standIn() throws -> LocalPath {
    if let emptyRepository { return emptyRepository }
    let chosen: LocalPath? = ThisProcess.environment["TMPDIR"].flatMap {
      try? LocalPath(bytes: $0).resolved()
    }
    let parent = try Directory(traversing: chosen ?? "/tmp")
    let name: [UInt8] = Array("ferry-git-\(UInt64.random(in: 0 ... .max))".utf8)
    try parent.makeDirectory(name, permissions: 0o700)
    emptyRepository = parent.path.appending(name)
    let folder: Directory = try parent.openDirectory(name)
    for part in ["objects", "refs"] { try folder.makeDirectory(Array(part.utf8)) }
    let head: File = try folder.createFile(Array("HEAD".utf8))
    try Array("ref: refs/heads/main\n".utf8).withUnsafeBytes { try head.write($0, at: 0) }
    return folder.path
  }
}
