import FerryTestSupport
import Testing

struct SleepTests {
  private static let logind = """
    logind = bus.get_object('org.freedesktop.login1', '/org/freedesktop/login1')
    manager = 'org.freedesktop.login1.Manager'

    """

  private func locks(on bus: MockBus) async throws -> String {
    try await bus.python(
      Self.logind + "for lock in logind.ListInhibitors(dbus_interface=manager): print(*lock[:4], end='')")
  }

  /// Starts a send that takes minutes.
  private func startLongSend(from alice: TestDevice) throws -> TestProcess {
    let file = try alice.home.write("film", randomBytes: 24 << 20)
    return try alice.start(["send", file, "--to", "bob", "--limit", "100k", "--json"])
  }

  @Test func bothMachinesStayAwakeOnlyWhileBytesFlow() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let buses = [try await MockBus(on: alice.host), try await MockBus(on: bob.host)]
    var mocks: [TestProcess] = []
    for bus in buses { mocks.append(try await bus.start("logind", as: "org.freedesktop.login1")) }
    // Bob's desktop handles the lid itself, and would not suspend against a lock on sleep.
    try await buses[1].python(
      Self.logind + "logind.AddProperty(manager, 'BlockInhibited', 'handle-power-key:handle-lid-switch')")
    let service = try await bob.serve()

    #expect(try await alice.run(["send", "--text", "hi", "--to", "bob"]).status == 0)
    #expect(!mocks.contains { $0.output.contains(" Inhibit ") })

    let send = try startLongSend(from: alice)
    for (bus, what) in zip(buses, ["idle:sleep", "idle"]) {
      try await waitUntil("a lock on \(what)") {
        try await locks(on: bus) == "\(what) Ferry A transfer is running block"
      }
    }
    #expect(try await alice.run(["pause"]).status == 0)
    for bus in buses { try await waitUntil("the lock's release") { try await locks(on: bus).isEmpty } }
    #expect(send.isRunning && service.isRunning)
  }

  @Test(arguments: [false, true])
  func withoutLogindNothingIsSaid(hasBus: Bool) async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let bus = hasBus ? try await MockBus(on: alice.host) : nil
    let service = try await bob.serve()
    let file = try alice.home.write("film", randomBytes: 6 << 20)
    let outcome = try await alice.run(["send", file, "--to", "bob", "--limit", "1M", "--json"])
    #expect(outcome.status == 0 && outcome.errors.isEmpty, "\(outcome)")
    #expect(!(outcome.events + service.events).contains { ["warning", "notice"].contains($0.name) })
    withExtendedLifetime(bus) {}
  }
}
