import Nearby
import NearbyPlatform

/// Runs git commands for `GitIgnore`, in an environment where the result depends only on the folder and the
/// user's git settings.
///
/// Its calls block, and only one thread may use an instance.
final class Git {
  /// The name of the entry that marks the top folder of a git work tree.
  static let marker: [UInt8] = Array(".git".utf8)

  /// The start of every git command line. It unsets all `GIT_` variables except the `GIT_CONFIG` family,
  /// because they can select another repository or change how paths are read, as they do inside a hook.
  private let command: [String] =
    ["env"]
    + ThisProcess.environment.keys.filter { $0.hasPrefix("GIT_") && !$0.hasPrefix("GIT_CONFIG") }
    .flatMap { ["-u", $0] }
    // With `core.fsmonitor`, a repository's own settings could name a program for git to run.
    + ["GIT_DISCOVERY_ACROSS_FILESYSTEM=1", "git", "-c", "core.fsmonitor=false"]
  /// The cached results of `hasRepository`.
  private var repositories: [LocalPath: Bool] = [:]
  private var emptyRepository: LocalPath?

  deinit {
    if let path = emptyRepository { try? Directory(traversing: path.parent).removeTree(path.name) }
  }

  /// Returns whether the `.git` entry in `folder` is a repository or points to a repository.
  func hasRepository(_ folder: LocalPath) throws -> Bool {
    if let known = repositories[folder] { return known }
    let commandLine: [[UInt8]] =
      (command + ["rev-parse", "--resolve-git-dir"]).map { Array($0.utf8) } + [
        folder.appending(Self.marker).bytes
      ]
    let (ending, _) = try ChildProcess.output(of: commandLine, silenced: true)
    let isRepository: Bool = ending == .exited(0)
    repositories[folder] = isRepository
    return isRepository
  }

  /// Runs git in `folder`, with `path` as the last argument if it is given, and returns the output.
  ///
  /// `looseTop` is the folder to treat as the top of the work tree when there is no repository. Git reads
  /// `.gitignore` only in a repository, so that folder is paired with an empty temporary repository.
  func run(
    _ arguments: [String], on path: LocalPath? = nil, in folder: LocalPath, looseTop: LocalPath?,
    input: [UInt8]? = nil
  )
    throws
    -> [UInt8]
  {
    var words: [[UInt8]] = command.map { Array($0.utf8) } + [Array("-C".utf8), folder.bytes]
    if let looseTop {
      words.append(try "--git-dir=".utf8 + makeEmptyRepositoryIfNeeded().bytes)
      words.append("--work-tree=".utf8 + looseTop.bytes)
    }
    words += arguments.map { Array($0.utf8) }
    if let path { words.append(path.bytes) }
    let (ending, output) = try ChildProcess.output(of: words, input: input)
    // `git check-ignore` exits with 1 if none of the given paths is ignored.
    if ending == .exited(0) || ((path != nil || input != nil) && ending == .exited(1)) { return output }
    let cause: String = ending == .exited(127) ? "git is not installed" : "git failed there"
    throw NearbyError(.sourceUnreadable, "cannot tell what git ignores in \"\(folder)\": \(cause)")
  }

  /// Returns the path of a minimal empty repository, which the first call creates in the temporary folder.
  private func makeEmptyRepositoryIfNeeded() throws -> LocalPath {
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
