import Foundation
import NearbyPlatform

/// A program just started in a session of its own, and the test's ends of its standard streams.
struct Launch {
  let id: pid_t
  let input: Descriptor
  let output: Descriptor
  /// Nil on a terminal, which has one stream for both.
  let errors: Descriptor?

  private static let newSession: Int32 = 0x80

  init(_ arguments: [String], options: TestProcess.Options) throws {
    // Typing to a program that has ended must fail the test, not end the whole run.
    signal(SIGPIPE, SIG_IGN)
    let libc = try DynamicLibrary("libc.so.6", debianPackage: "libc6")
    var actions: posix_spawn_file_actions_t = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    var childEnds: [Descriptor] = []
    defer { withExtendedLifetime(childEnds) {} }

    if let columns = options.terminalColumns {
      var controller: Int32 = 0
      var terminal: Int32 = 0
      var size: winsize = winsize(ws_row: 24, ws_col: UInt16(columns), ws_xpixel: 0, ws_ypixel: 0)
      var name: [CChar] = Array(repeating: 0, count: 64)
      try systemCall("open a terminal") { openpty(&controller, &terminal, &name, nil, &size) }
      childEnds = [Descriptor(owning: terminal)]
      input = Descriptor(owning: controller)
      output = input
      errors = nil
      // Opened anew by the session's leader, it becomes the controlling terminal, so Ctrl-C works.
      posix_spawn_file_actions_addopen(&actions, 0, name, O_RDWR, 0)
      posix_spawn_file_actions_adddup2(&actions, 0, 1)
      posix_spawn_file_actions_adddup2(&actions, 0, 2)
    } else {
      let pipes: [(reader: Descriptor, writer: Descriptor)] = try (0..<3).map { _ in
        var ends: [Int32] = [0, 0]
        try systemCall("make a pipe") { pipe(&ends) }
        return (Descriptor(owning: ends[0]), Descriptor(owning: ends[1]))
      }
      input = pipes[0].writer
      output = pipes[1].reader
      errors = pipes[2].reader
      childEnds = [pipes[0].reader, pipes[1].writer, pipes[2].writer]
      for (stream, end) in childEnds.enumerated() {
        _ = end.withNumber { posix_spawn_file_actions_adddup2(&actions, $0, Int32(stream)) }
      }
    }
    let closeFrom: @convention(c) (UnsafeMutablePointer<posix_spawn_file_actions_t>, Int32) -> Int32 =
      try libc.function("posix_spawn_file_actions_addclosefrom_np")
    _ = closeFrom(&actions, 3)

    var environment: [String: String] = ProcessInfo.processInfo.environment
    if options.terminalColumns != nil { environment["TERM"] = "xterm-256color" }
    environment.merge(options.environment) { $1 }
    // Only root has capabilities to drop, and only root may drop them.
    let prefix: [String] =
      options.isUnprivileged && geteuid() == 0 ? Launch.withoutCapabilities : []
    id = try Self.spawn(prefix + arguments, environment: environment.map { "\($0)=\($1)" }, actions: &actions)
  }

  static let withoutCapabilities: [String] = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]

  private static func spawn(
    _ arguments: [String], environment: [String], actions: inout posix_spawn_file_actions_t
  ) throws -> pid_t {
    var attributes: posix_spawnattr_t = posix_spawnattr_t()
    posix_spawnattr_init(&attributes)
    defer { posix_spawnattr_destroy(&attributes) }
    var signals: sigset_t = sigset_t()
    posix_spawnattr_setsigmask(&attributes, &signals)
    sigfillset(&signals)
    posix_spawnattr_setsigdefault(&attributes, &signals)
    posix_spawnattr_setflags(&attributes, Int16(newSession | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF))
    let words: [UnsafeMutablePointer<CChar>?] = arguments.map { strdup($0) } + [nil]
    let variables: [UnsafeMutablePointer<CChar>?] = environment.map { strdup($0) } + [nil]
    defer { for copy in words + variables { free(copy) } }
    var id: pid_t = 0
    let code: Int32 = posix_spawnp(&id, arguments[0], &actions, &attributes, words, variables)
    guard code == 0 else { throw SystemError(code, "run \(arguments[0]) (`make test` installs it)") }
    return id
  }
}
