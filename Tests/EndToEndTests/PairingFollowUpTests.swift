import FerryTestSupport
import Testing

@Suite(.serialized) struct PairingFollowUpTests {
  /// Has both confirm the code, and returns the `pair` of `device`.
  private func pair(_ device: TestDevice, with other: TestDevice, onTerminal: Bool = false) async throws
    -> TestProcess
  {
    let waiting = try other.start(["pair"])
    try waiting.type("y\n")
    let asking = try device.start(
      ["pair", other.host.address], options: .init(terminalColumns: onTerminal ? 300 : nil))
    try await asking.waitForText("Same code on both devices?")
    try asking.type(onTerminal ? "y\r" : "y\ny\n")
    #expect(try await waiting.waitForExit().status == 0)
    return asking
  }

  @Test func afterPairingTheFoldersExistAndTheNextStepIsNamed() async throws {
    let lan = try LAN()
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("Bob's PC", on: lan[2])
    let said = try await pair(alice, with: bob).waitForExit().errors
    #expect(said.contains("`ferry run`") && said.contains(alice.home["Outbox/@Bob's PC"]), "\(said)")
    #expect(said.contains(#"--to 'Bob'\''s PC'"#))
    #expect(alice.home.list("Outbox") == ["@Bob's PC"] && bob.home.list("Outbox") == ["@alice"])
    for device in [alice, bob] { #expect(device.home.exists("Inbox") && device.home.exists("Sent")) }
  }

  @Test(arguments: [true, false])
  func aReinstalledDeviceTakesOverItsNameRulesGroupsAndWaitingItems(onTerminal: Bool) async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 3)[1])
    let _ = try await alice.newFriend("bob", onHost: 2)
    let carol = try await alice.newFriend("carol", onHost: 3)
    try await alice.succeed("group", "both", "bob", "carol")
    try await alice.succeed("device", "bob", "--max-size", "5k")
    try await alice.succeed("send", try alice.home.write("queued", "q"), "--to", "bob", "--queue")
    for path in ["@bob/own", "@both/shared"] { try alice.home.write("Outbox/\(path)", path) }
    var services = [try await alice.serve(), try await carol.serve()]
    try await services[0].waitForEvent("delivered")

    let bob = try await TestDevice("bob", on: alice.lan[2])
    let pairing = try await pair(alice, with: bob, onTerminal: onTerminal)
    if onTerminal {
      try await pairing.waitForText("Replace the old key?")
      try pairing.type("y\r")
      #expect(try await pairing.waitForExit().status == 0)
      #expect(!alice.home.exists("Outbox/@bob-2"))
    } else {
      #expect(
        try await pairing.waitForExit().errors.contains("`ferry trust \(bob.shortID) --as bob --replace`"))
      try await alice.succeed("device", "bob-2")
      try await alice.succeed("trust", bob.shortID, "--as", "bob", "--replace")
    }
    services.append(try await bob.serve())
    try await waitUntil("all that waited, not \(bob.home.list("Inbox"))") {
      bob.home.list("Inbox") == ["own", "queued", "shared"]
    }
    try await alice.waitUntilSent("own", "shared")
    let devices = try await alice.succeed("device", "both", "--json").events
    #expect(devices.map { $0["id"] } == [bob.id, carol.id] && devices[0].number("maxSize") == 5000)
    #expect(try await alice.succeed("device", "all", "--json").events.count == 2)
    #expect(carol.home.list("Inbox") == ["shared"])
    withExtendedLifetime(services) {}
  }
}
