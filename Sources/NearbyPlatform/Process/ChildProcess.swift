import CNearbyLinux
import Glibc

/// A program that this process has started, such as the arrival hook, a notifier or git.
///
/// The child inherits the environment and standard error, but no other descriptor and no signal settings. The
/// owner must call `wait` once, or the ended child remains a zombie.
package struct ChildProcess: Sendable {
  /// How a child ended: with an exit status, or killed by the signal with the given number.
  package enum Ending: Sendable, Equatable {
    case exited(Int32)
    case signalled(Int32)
  }

  private let id: pid_t

  /// Starts the program `arguments[0]`, which is searched for in `PATH`. `variables` are added to its
  /// environment.
  ///
  /// The child reads from `/dev/null`. Both its outputs go to this process's standard error, which keeps
  /// standard output clean for scripts. With `silenced`, both are discarded.
  package init(_ arguments: [String], variables: [String: [UInt8]] = [:], silenced: Bool = false)
    throws(SystemError)
  {
    try self.init(
      arguments.map { Array($0.utf8) }, variables: variables, silenced: silenced, output: STDERR_FILENO)
  }

  /// Runs a program, blocks until it ends, and returns how it ended and what it wrote to standard output.
  ///
  /// `input` is written before the program starts, so it must fit in a socket's buffer of about 200 KiB. With
  /// `silenced`, the program's standard error is discarded.
  package static func output(of arguments: [[UInt8]], input: [UInt8]? = nil, silenced: Bool = false)
    throws(SystemError) -> (Ending, [UInt8])
  {
    var ends: [Int32] = [-1, -1]
    let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
    try systemCall("run a program") { socketpair(AF_UNIX, type, 0, &ends) }
    let parentEnd = Descriptor(owning: ends[0])
    let childEnd = Descriptor(owning: ends[1])
    if let input {
      guard send(ends[0], input, input.count, Int32(MSG_DONTWAIT)) == input.count else {
        throw SystemError(EMSGSIZE, "give a program its input")
      }
      shutdown(ends[0], Int32(SHUT_WR))
    }
    let child = try ChildProcess(
      arguments, variables: [:], silenced: silenced, output: ends[1], input: input == nil ? nil : ends[1])
    _ = childEnd.close()
    let printed = Result<[UInt8]?, SystemError> { () throws(SystemError) in
      try Input(descriptor: parentEnd, name: "a program's output").readToEnd(atMost: .max)
    }
    _ = parentEnd.close()
    return (try child.wait(), try printed.get() ?? [])
  }

  private init(
    _ arguments: [[UInt8]], variables: [String: [UInt8]], silenced: Bool, output: Int32, input: Int32? = nil
  )
    throws(SystemError)
  {
    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
    if let input { posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) }
    if silenced { posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) }
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
    ferry_spawn_close_from(&actions, STDERR_FILENO + 1)

    // A child would inherit the signals that worker threads block and the signals that are ignored, so both
    // are reset.
    var attributes = posix_spawnattr_t()
    posix_spawnattr_init(&attributes)
    defer { posix_spawnattr_destroy(&attributes) }
    var signals = sigset_t()
    sigemptyset(&signals)
    posix_spawnattr_setsigmask(&attributes, &signals)
    sigfillset(&signals)
    posix_spawnattr_setsigdefault(&attributes, &signals)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF))

    let environment: [[UInt8]] = ThisProcess.environment.merging(variables) { _, added in added }
      .map { Array("\($0.key)=".utf8) + $0.value }
    let program = String(decoding: arguments.first ?? [], as: UTF8.self)
    // A C string ends at a NUL, so the program would get another path or command than the caller gave.
    guard !(arguments + environment).contains(where: { $0.contains(0) }) else {
      throw SystemError(EINVAL, "run \(printable(program))")
    }
    var id: pid_t = 0
    let code: Int32 = Self.withCStrings(arguments) { arguments in
      Self.withCStrings(environment) { posix_spawnp(&id, program, &actions, &attributes, arguments, $0) }
    }
    guard code == 0 else { throw SystemError(code, "run \(printable(program))") }
    self.id = id
  }

  /// Blocks until the child has ended.
  package func wait() throws(SystemError) -> Ending {
    var status: Int32 = 0
    try systemCall("wait for a program") { waitpid(id, &status, 0) }
    // This decodes the status as `WTERMSIG` and `WEXITSTATUS` do. Swift cannot call those macros.
    let signal: Int32 = status & 0x7F
    return signal == 0 ? .exited((status >> 8) & 0xFF) : .signalled(signal)
  }

  /// Calls `body` with `strings` as a nil-terminated array of C strings.
  private static func withCStrings<Result>(
    _ strings: [[UInt8]], _ body: ([UnsafeMutablePointer<CChar>?]) -> Result
  ) -> Result {
    let pointers: [UnsafeMutablePointer<CChar>?] = strings.map { bytes in
      strdup(bytes.map { CChar(truncatingIfNeeded: $0) } + [0])
    }
    defer { for pointer in pointers { free(pointer) } }
    return body(pointers + [nil])
  }
}
