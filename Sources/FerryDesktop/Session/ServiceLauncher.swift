import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// Starts `ferry run` so that it outlives this program.
struct ServiceLauncher: Sendable {
  static let ownProgram: LocalPath = (try? LocalPath("/proc/self/exe").resolved()) ?? "ferry-desktop"
  /// The one beside this program, or else the one on the path.
  private static var program: LocalPath { (try? ownProgram.parent.appending("ferry").resolved()) ?? "ferry" }

  let settings: Settings

  /// The warnings and errors of the service that was last started from here.
  var log: LocalPath { settings.state.appending("service.log") }

  /// A process ID from another namespace may be anybody's here, so the name is checked.
  static func terminate(_ process: Int32) {
    let name: [UInt8]? = try? Input.file(at: "/proc/\(process)/comm")?.readToEnd(atMost: 64)
    if process > 0, name?.starts(with: "ferry".utf8) == true { kill(process, SIGTERM) }
  }

  /// Starts whichever half of the service is missing. It never returns, but throws if that ends.
  @MainActor func start(beside running: [ServiceStatus]) async throws {
    let receives: Bool = running.contains { $0.inbox != nil }
    let sends: Bool = running.contains { $0.outbox != nil }
    if receives && sends { try await untilCancelled() }
    // A second service beside an enabled unit would take its port, and make it fail for ever.
    if !receives, !sends, settings.home == nil, await systemctl("is-enabled"), await systemctl("start") {
      try await untilCancelled()
    }

    let launcher = Object(taking: g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDOUT_SILENCE))
    ferry_detach(launcher.pointer())
    g_subprocess_launcher_set_cwd(launcher.pointer(), g_get_home_dir())
    unlink(log.cString)
    g_subprocess_launcher_set_stderr_file_path(launcher.pointer(), log.cString)
    if let home = settings.home {
      g_subprocess_launcher_setenv(launcher.pointer(), "FERRY_HOME", home.cString, 1)
    }
    let arguments: [LocalPath] = [Self.program, receives ? "watch" : sends ? "receive" : "run", "--quiet"]
    let service: Object = try withStringList(arguments.map(\.cString)) { list in
      Object(taking: try checked { g_subprocess_launcher_spawnv(launcher.pointer(), constant(list), $0) })
    }
    _ = try await completion { g_subprocess_wait_async(service.pointer(), nil, $0, $1) }
    throw FerryError(.failed, lastWords ?? "the service ended as it started.")
  }

  private var lastWords: String? {
    let bytes: [UInt8]? = try? Input.file(at: log)?.readToEnd(atMost: 1 << 20)
    let prefix: String = "ferry: "
    return bytes?.split(separator: UInt8(ascii: "\n")).last.map {
      printable($0.starts(with: prefix.utf8) ? $0.dropFirst(prefix.count) : $0)
    }
  }

  private func systemctl(_ verb: String) async -> Bool {
    (try? await abandoningOnCancel {
      try ChildProcess(["systemctl", "--user", verb, "ferry.service"], silenced: true).wait()
    }) == .exited(0)
  }
}
