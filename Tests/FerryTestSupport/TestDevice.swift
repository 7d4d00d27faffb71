import Foundation

/// The `ferry` built beside the tests, unless FERRY_BINARY names another.
package let ferryExecutable: String =
  ProcessInfo.processInfo.environment["FERRY_BINARY"]
  ?? (testExecutable as NSString).deletingLastPathComponent + "/ferry"

/// A Ferry home on a host, driven through the real command. Starting a command again is a restart.
package struct TestDevice: Sendable {
  package let name: String
  package let host: LabHost
  /// Holds `Inbox`, `Outbox`, `Sent` and `config.json`.
  package let home: Scratch
  package let id: String

  package init(_ name: String, on host: LabHost) async throws {
    self.name = name
    self.host = host
    home = try Scratch()
    let outcome: TestProcess.Outcome = try await host.run([ferryExecutable, "id", "--home", home.path])
    guard outcome.status == 0 else { throw TestFailure("`ferry id`: \(outcome)") }
    id = outcome.output.trimmingCharacters(in: .newlines)
  }

  /// Alice on host 1 and Bob on host 2 of a new LAN, each trusting the other and knowing no address.
  package static func trustingPair(hosts: Int = 2, hasIPv4: Bool = true) async throws -> (
    alice: TestDevice, bob: TestDevice
  ) {
    let lan = try LAN(hosts: hosts, hasIPv4: hasIPv4)
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    try await alice.trust(bob)
    try await bob.trust(alice)
    return (alice, bob)
  }

  package var lan: LAN { host.lan }
  /// `ID@HOST`, which needs neither discovery nor pairing.
  package var target: String { "\(id)@\(host.address)" }
  /// The start of a shell command that runs `ferry` as this device.
  package var shellCommand: String { "'\(ferryExecutable)' --home '\(home.path)' --name '\(name)'" }

  package func start(_ arguments: [String], options: TestProcess.Options = .init()) throws -> TestProcess {
    try host.start([ferryExecutable, "--home", home.path, "--name", name] + arguments, options: options)
  }

  /// Runs a command to its end, with empty standard input.
  package func run(_ arguments: [String], options: TestProcess.Options = .init()) async throws
    -> TestProcess.Outcome
  {
    try await start(arguments, options: options).finish()
  }

  /// Starts `run`, `receive` or `watch` with `--json`, and waits until it is ready.
  package func serve(_ arguments: [String] = ["run"], options: TestProcess.Options = .init()) async throws
    -> TestProcess
  {
    let process: TestProcess = try start(["--json"] + arguments, options: options)
    try await process.waitForEvent("ready")
    return process
  }

  package func trust(_ other: TestDevice, withAddress: Bool = false) async throws {
    let address: [String] = withAddress ? ["--address", other.host.address] : []
    let outcome: TestProcess.Outcome = try await run(["trust", other.id, "--as", other.name] + address)
    guard outcome.status == 0 else { throw TestFailure("`ferry trust`: \(outcome)") }
  }
}
