/// A system bus on one host and seen only from there, on which python3-dbusmock plays the machine's daemons.
///
/// The lab points every program at this bus's address, so none can reach the bus of the real machine.
package final class MockBus: Sendable {
  private let host: LabHost
  private let bus: SystemAvahi

  package init(on host: LabHost) async throws {
    self.host = host
    bus = try await SystemAvahi(on: host)
  }

  /// Starts one of dbusmock's templates, and waits until it owns `service`. The process prints each call.
  package func start(_ template: String, as service: String) async throws -> TestProcess {
    let mock: TestProcess = try host.start([
      "/usr/bin/python3", "-u", "-m", "dbusmock", "--system", "--template", template,
    ])
    try await python("while not bus.name_has_owner('\(service)'): time.sleep(0.05)")
    return mock
  }

  /// Runs Python code in which `bus` is the connection, and returns what it prints.
  @discardableResult
  package func python(_ code: String) async throws -> String {
    let outcome: TestProcess.Outcome = try await host.run([
      "/usr/bin/python3", "-c", "import dbus, time\nbus = dbus.SystemBus()\n" + code,
    ])
    guard outcome.status == 0 else { throw TestFailure("\(code): \(outcome)") }
    return outcome.output
  }
}
