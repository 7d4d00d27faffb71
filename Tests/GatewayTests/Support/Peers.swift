import Foundation

@testable import FerryTestSupport

private let pythonTools = "\(repositoryRoot)/.build/test-venv/bin"

/// A key and its self-signed certificate in one file, like a LocalSend app's.
struct AppIdentity {
  let folder: Scratch
  let fingerprint: String
  var path: String { folder["app.pem"] }

  init(key: String = "ec -pkeyopt ec_paramgen_curve:P-256") async throws {
    folder = try Scratch()
    let script = """
      cd \(folder.path)
      openssl req -x509 -newkey \(key) -nodes -subj '/CN=LocalSend User' -keyout key.pem -out cert.pem
      cat key.pem cert.pem > app.pem
      openssl x509 -in cert.pem -outform DER | sha256sum
      """
    fingerprint = try await TestProcess(["sh", "-ec", script]).finish().output.prefix(64).uppercased()
  }
}

/// `strict_localsend.py` on a host.
struct StrictReceiver {
  let process: TestProcess
  let identity: AppIdentity
  let folder: Scratch
  let target: String
  private let log: Scratch

  init(on host: LabHost, for sender: TestDevice, identity: AppIdentity? = nil, _ faults: [String] = [])
    async throws
  {
    self.identity = if let identity { identity } else { try await AppIdentity() }
    folder = try Scratch()
    log = try Scratch()
    target = "localsend:\(host.address)"
    process = try host.start(
      [
        "python3", "\(repositoryRoot)/Tests/GatewayTests/Support/strict_localsend.py", "--identity",
        self.identity.path, "--client", sender.home["state/localsend.pem"], "--folder", folder.path,
        "--log", log["events"],
      ] + faults)
    try await process.waitForEvent("ready")
  }

  /// Complete for every request that has been answered, whereas `process.events` may lag behind.
  var events: [JSONEvent] { JSONEvent.parse(lines: (try? log.text("events")) ?? "") }

  func requests(_ route: String) -> [JSONEvent] { events.filter { $0["route"] == route } }
  var savedNames: [String] { events.filter { $0.name == "saved" }.compactMap { $0["name"] } }
}

/// The `localsendd` package from PyPI, accepting everything.
struct LocalSendDaemon {
  let host: LabHost
  let home: Scratch
  let process: TestProcess

  init(on host: LabHost, alias: String, _ options: [String] = []) async throws {
    self.host = host
    home = try Scratch()
    process = try host.start(
      [
        "\(pythonTools)/localsendd", "--alias", alias, "--socket", home["control"], "--download-dir",
        try home.makeFolder("Downloads"), "--unattended",
      ] + options, options: isolated(in: home))
    try await host.waitUntilListening(on: 53317)
    try await waitUntil("localsendd's control socket") { [home] in home.exists("control") }
  }

  func control(_ arguments: [String]) async throws -> TestProcess.Outcome {
    try await host.run(
      ["\(pythonTools)/localsendctl", "--socket", home["control"]] + arguments, options: isolated(in: home))
  }
}

/// Runs the `localsend-cli` package from PyPI.
func runLocalSendCLI(on host: LabHost, _ arguments: [String]) async throws -> TestProcess.Outcome {
  let home = try Scratch()
  defer { withExtendedLifetime(home) {} }
  var options = isolated(in: home)
  // Either variable would make it demand a certificate from an authority, which no LocalSend device has.
  options.environment.merge(["REQUESTS_CA_BUNDLE": "", "CURL_CA_BUNDLE": ""]) { $1 }
  return try await host.run(["\(pythonTools)/localsend-cli"] + arguments, options: options)
}

func isolated(in home: Scratch) -> TestProcess.Options {
  let names = ["HOME", "TMPDIR"] + ["CONFIG", "STATE", "DATA", "CACHE"].map { "XDG_\($0)_HOME" }
  return TestProcess.Options(environment: Dictionary(uniqueKeysWithValues: names.map { ($0, home.path) }))
}

extension LabHost {
  func waitUntilInLocalSendGroup() async throws {
    try await waitUntil("the multicast group to be joined") {
      try await shell("ip maddress show dev eth0").contains("224.0.0.167")
    }
  }
}
