import FerryTestSupport
import Foundation
import Testing

@Suite struct DamagedHomeTests {
  /// Drops a file in alice's outbox and waits until it is in Sent. Returns what the two services printed.
  private func deliver(_ name: String, from alice: TestDevice, to bob: TestDevice) async throws -> String {
    let services = [try await bob.serve(), try await alice.serve()]
    try alice.home.write("Outbox/\(name)", name)
    try await services[1].waitForEvent("delivered")
    try await waitUntil("the move to Sent") { alice.home.exists("Sent/\(name)") }
    var printed = ""
    for service in services { printed += try await service.kill(SIGTERM).description }
    return printed
  }

  /// Puts all of a database into its main file, and damages that.
  private func spoil(_ name: String, of device: TestDevice, by damage: FileDamage) async throws {
    let path = device.home["state/\(name)"]
    try TestProcess.complete([
      "python3", "-c",
      "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA wal_checkpoint(TRUNCATE)')",
      path,
    ])
    try damage.apply(to: path)
  }

  private func problems(of device: TestDevice) async throws -> [String] {
    try await device.run(["doctor", "--json"]).events.filter { $0["verdict"] == "problem" }.map(\.description)
  }

  @Test(arguments: [FileDamage.cutInHalf, .laterPagesZeroed])
  func aDamagedJournalAndLedgerAreRebuiltWithAWarning(damage: FileDamage) async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    _ = try await deliver("first", from: alice, to: bob)
    for (name, device) in [("journal.db", bob), ("outbox.db", alice)] {
      try await spoil(name, of: device, by: damage)
      #expect(try await problems(of: device).map { $0.contains(name) && $0.contains("is damaged") } == [true])
    }
    let printed = try await deliver("second", from: alice, to: bob)
    #expect(bob.home.list("Inbox") == ["first", "second"])
    #expect(printed.contains("journal.db.damaged-") && printed.contains("outbox.db.damaged-"), "\(printed)")
    #expect(try await problems(of: bob).isEmpty)
  }

  @Test(arguments: [FileDamage.cutInHalf, .laterPagesZeroed])
  func aDamagedStoreIsNamedWithWhatToDo(damage: FileDamage) async throws {
    let (alice, _) = try await TestDevice.trustingPair()
    try await spoil("ferry.db", of: alice, by: damage)
    let outcome = try await alice.run(["history"])
    #expect(outcome.status == 1 && outcome.errors.contains("ferry.db\" is damaged"), "\(outcome)")
    #expect(outcome.errors.contains("move both away and pair again"))
    #expect(try await problems(of: alice).map { $0.contains("move both away") } == [true])
    for name in ["ferry.db", "ferry.db-wal"] { unlink(alice.home["state/\(name)"]) }
    #expect(try await alice.run(["id"]).output == alice.id + "\n")
  }

  @Test func aLostIdentityIsToldOnceAndTheDoctorRemembers() async throws {
    let (alice, _) = try await TestDevice.trustingPair()
    unlink(alice.home["state/identity.pem"])
    #expect(try await alice.run(["id"]).errors.contains("identity.pem was lost or replaced"))
    #expect(try await alice.run(["id"]).errors == "")
    #expect(try await alice.run(["doctor"]).output.contains("identity.pem was lost or replaced"))
  }

  @Test func aHomeOnAnotherMachineIsToldOnceAndOneThatKeepsMovingFallsSilent() async throws {
    let host = try LAN(hosts: 1)[1]
    let home = try Scratch()
    var warned: [Bool] = []
    for machine in ["a", "a", "b", "b", "a", "c", "d", "e"] {
      let script =
        "mount -t tmpfs etc /etc; echo \(machine) >/etc/machine-id; '\(ferryExecutable)' --home '\(home.path)' id"
      let outcome = try await host.run(["unshare", "--mount", "sh", "-ec", script])
      #expect(outcome.status == 0, "\(outcome)")
      warned.append(outcome.errors.contains("on another machine"))
    }
    #expect(warned == [false, false, true, false, false, true, false, false])
  }
}
