import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// Starts the service for `ServiceSupervisor`, through systemd or as a detached `ferry` process. The service
/// keeps running after `ferry-desktop` quits.
struct ServiceLauncher: Sendable {
  static let ownProgram: LocalPath = (try? LocalPath("/proc/self/exe").resolved()) ?? "ferry-desktop"
  /// The `ferry` executable in the same folder as this program, or else the name to find on `PATH`.
  static var program: LocalPath { (try? ownProgram.parent.appending("ferry").resolved()) ?? "ferry" }

  let settings: Settings

  /// The file that receives the standard error of the service that this program started last.
  var log: LocalPath { settings.state.appending("service.log") }

  /// Sends SIGTERM to a Ferry process. The process's name is checked first, because a service in another PID
  /// namespace reports an ID that may belong to an unrelated process here.
  static func stop(_ process: Int32) {
    let name: [UInt8]? = try? Input.file(at: "/proc/\(process)/comm")?.readToEnd(atMost: 64)
    if process > 0, name?.starts(with: "ferry".utf8) == true { kill(process, SIGTERM) }
  }

  /// Starts a command for whatever the `running` commands do not cover: receiving, sending from the queue, or
  /// both. The call never returns normally. It throws when it is cancelled, or when the process that it
  /// started exits.
  @MainActor func start(beside running: [ServiceStatus]) async throws {
    let receives: Bool = running.contains { $0.inbox != nil }
    let sends: Bool = running.contains { $0.outbox != nil }
    if receives && sends { try await untilCancelled() }
    // An enabled systemd unit is preferred. A second service would take the unit's port, and the unit would
    // then fail on every restart.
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
    let command: LocalPath =
      switch (receives, sends) {
      case (true, _): "watch"
      case (false, true): "receive"
      case (false, false): "run"
      }
    let arguments: [LocalPath] = [Self.program, command, "--quiet"]
    let service: Object = try withStringList(arguments.map(\.cString)) { list in
      Object(taking: try checked { g_subprocess_launcher_spawnv(launcher.pointer(), asConstList(list), $0) })
    }
    _ = try await completion { g_subprocess_wait_async(service.pointer(), nil, $0, $1) }
    throw FerryError(.failed, lastLogLine ?? "the service ended as it started.")
  }

  /// The last line of the service's log without its "ferry: " prefix, which usually says why the service
  /// exited.
  private var lastLogLine: String? {
    let bytes: [UInt8]? = try? Input.file(at: log)?.readToEnd(atMost: 1 << 20)
    let prefix: String = "ferry: "
    return bytes?.split(separator: UInt8(ascii: "\n")).last.map {
      printable($0.starts(with: prefix.utf8) ? $0.dropFirst(prefix.count) : $0)
    }
  }

  /// Runs `systemctl --user VERB ferry.service`, and returns whether it succeeded.
  private func systemctl(_ verb: String) async -> Bool {
    (try? await detachingOnCancel {
      try ChildProcess(["systemctl", "--user", verb, "ferry.service"], silenced: true).wait()
    }) == .exited(0)
  }
}
