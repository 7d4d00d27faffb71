import FerryTestSupport
import Foundation
import Testing

/// That no change to the devices or to their folders sends an item to the wrong one.
@Suite(.serialized) struct OutboxDeviceTests {
  let alice: TestDevice
  let bob: TestDevice
  let carol: TestDevice

  init() async throws {
    let lan = try LAN(hosts: 3)
    alice = try await TestDevice("alice", on: lan[1])
    bob = try await TestDevice("bob", on: lan[2])
    carol = try await TestDevice("carol", on: lan[3])
    for device in [bob, carol] { try await device.trust(alice) }
  }

  @Test(arguments: [false, true])
  func anItemForAForgottenDeviceIsHeldUntilItIsSentOn(isWatched: Bool) async throws {
    try await alice.trust(bob)
    var services = [try await carol.serve(["receive"])]
    if isWatched { services.append(try await alice.serve(["watch"])) }
    try alice.home.write("Outbox/private", "for bob")
    try await alice.waitForOutboxRow("private", "waiting")
    try await alice.trust(carol)
    try await alice.succeed("forget", "bob")
    if !isWatched { services.append(try await alice.serve(["watch"])) }
    try alice.home.write("Outbox/later", "for carol")
    try await alice.waitUntilSent("later")
    try await alice.waitForOutboxRow("private", "held it was for bob")
    #expect(carol.home.list("Inbox") == ["later"])
    try await alice.succeed("resume", "private")
    try await alice.waitUntilSent("later", "private")
    #expect(carol.home.list("Inbox") == ["later", "private"] && services.allSatisfy(\.isRunning))
  }

  @Test(arguments: [false, true])
  func aDropBeforeAnyTrustIsListedAndGoesAfterResume(isWatched: Bool) async throws {
    var services = [try await bob.serve(["receive"])]
    if isWatched { services.append(try await alice.serve(["watch"])) }
    try alice.home.write("Outbox/early", "1")
    try await alice.waitForOutboxRow("early", "no device is trusted")
    let said = try await alice.succeed("trust", bob.id, "--as", "bob").errors
    #expect(said.contains("from before: early") && said.contains("`ferry resume`"), "\(said)")
    if !isWatched { services.append(try await alice.serve(["watch"])) }
    try alice.home.write("Outbox/later", "2")
    try await alice.waitUntilSent("later")
    try await alice.waitForOutboxRow("early", "held")
    #expect(bob.home.list("Inbox") == ["later"])
    try await alice.succeed("resume")
    try await alice.waitUntilSent("early", "later")
    withExtendedLifetime(services) {}
  }

  @Test(arguments: [false, true])
  func aDropBeforePairingGoesAfterAYes(isWatched: Bool) async throws {
    var services = isWatched ? [try await alice.serve(["watch"])] : []
    try alice.home.write("Outbox/early", "1")
    try await alice.waitForOutboxRow("early", "no device is trusted")
    let waiting = try bob.start(["pair"])
    try waiting.type("y\n")
    let asking = try alice.start(["pair", bob.host.address], options: .init(terminalColumns: 200))
    try await asking.waitForText("Same code on both devices?")
    try asking.type("y\r")
    try await asking.waitForText("from before: early")
    try asking.type("y\r")
    #expect(try await asking.waitForExit().status == 0)
    try await waiting.waitForExit()
    services.append(try await bob.serve(["receive"]))
    if !isWatched { services.append(try await alice.serve(["watch"])) }
    try await alice.waitUntilSent("early")
    withExtendedLifetime(services) {}
  }

  @Test func aChangedDefaultTakesTheLooseItemsAndNoOthers() async throws {
    for device in [bob, carol] { try await alice.trust(device) }
    for path in ["loose", "cancelled", "@bob/named"] { try alice.home.write("Outbox/\(path)", path) }
    var watcher = try await alice.serve(["watch", "--to", "bob"])
    try await alice.waitForOutboxRow("loose", "bob to appear")
    try await alice.succeed("cancel", "cancelled")
    try await watcher.kill(SIGTERM)
    watcher = try await alice.serve(["watch", "--to", "carol"])
    let receivers = [try await bob.serve(["receive"]), try await carol.serve(["receive"])]
    try await alice.waitUntilSent("loose", "named")
    try await alice.waitForOutboxRow("cancelled", "held")
    #expect(bob.home.list("Inbox") == ["named"] && carol.home.list("Inbox") == ["loose"])
    withExtendedLifetime((watcher, receivers)) {}
  }

  @Test func theFoldersAreMadeWithTheOutboxAndWheneverOneIsMissing() async throws {
    for device in [bob, carol] { try await alice.trust(device) }
    try await alice.succeed("group", "family", "carol")
    let watcher = try await alice.serve(["watch"])
    for removal in ["rm -r ../Outbox", "rmdir @family"] {
      try await alice.inOutbox(removal)
      try await waitUntil("the folders after `\(removal)`", within: .seconds(30)) {
        alice.home.list("Outbox") == ["@all", "@bob", "@carol", "@family"] && watcher.isRunning
      }
    }
  }

  @Test func aFileNamedForAGroupGoesToNobodyElseAndIsNotOverwritten() async throws {
    for device in [bob, carol] { try await alice.trust(device) }
    try await alice.succeed("group", "family", "carol")
    var services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--to", "bob"])]
    try await alice.inOutbox("echo 1 >../one; echo 2 >../two; mv ../one @Family")
    try await alice.waitForOutboxRow("@Family/@Family", "carol")
    try await alice.inOutbox("mv ../two @Family; ln -s two @CAROL")
    services.append(try await carol.serve(["receive"]))
    try await alice.waitUntilSent("@CAROL", "@Family", "two")
    #expect(bob.home.list("Inbox") == [] && carol.home.list("Inbox") == ["@CAROL", "@Family", "two"])
  }

  @Test(arguments: [false, true])
  func aFolderFollowsItsDevicesNameWithAllThatWasDecided(isWatched: Bool) async throws {
    var services = isWatched ? [try await alice.serve(["watch"])] : []
    try await alice.trust(bob)
    #expect(alice.home.list("Outbox") == ["@bob"])
    for name in ["cancelled", "paused", "plain"] { try alice.home.write("Outbox/@bob/\(name)", name) }
    try await alice.waitForOutboxRow("@bob/plain", "waiting")
    try await alice.succeed("cancel", "@bob/cancelled")
    try await alice.succeed("pause", "@bob/paused")
    try await alice.succeed("trust", "bob", "--as", "desk")
    #expect(alice.home.list("Outbox") == ["@desk"])
    if !isWatched { services.append(try await alice.serve(["watch"])) }
    services.append(try await bob.serve(["receive"]))
    try await alice.waitUntilSent("plain")
    try await alice.waitForOutboxRow("@desk/cancelled", "held it was cancelled")
    try await alice.waitForOutboxRow("@desk/paused", "paused")
    #expect(bob.home.list("Inbox") == ["plain"] && services.allSatisfy(\.isRunning))
  }
}
