import FerryTestSupport
import Foundation
import Testing

/// Which device an item goes to, and what happens when one is away or says no.
@Suite(.serialized) struct OutboxAddressingTests {
  @Test func everyDeviceGetsItsItemsOnceAndAnAbsentOneHoldsUpNoOther() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hosts: 3)
    let carol = try await TestDevice("carol", on: alice.lan[3])
    try await alice.trust(carol)
    try await carol.trust(alice)
    for path in ["@all/news", "@bob/for-bob", "@carol/for-carol", "@bbo/typo", "loose"] {
      try alice.home.write("Outbox/\(path)", path)
    }
    let receiver = try await bob.serve(["receive"])
    var watcher = try await alice.serve(["watch"])
    try await alice.waitUntilSent("for-bob")
    try await receiver.waitForEvent("received", count: 2)
    try await alice.waitForOutboxRow("@all/news", "carol")
    try await alice.waitForOutboxRow("@bbo/typo", "no trusted device is called")
    try await alice.waitForOutboxRow("loose", "several devices are trusted")
    try await watcher.waitForEvent("delivered", count: 2)

    // Bob's receipt outlives the watcher, so he need not be there when Carol comes.
    try await watcher.kill(SIGTERM)
    try await receiver.kill(SIGTERM)
    watcher = try await alice.serve(["watch", "--to", "CAROL"])
    let late = try await carol.serve(["receive"])
    try await alice.waitUntilSent("for-bob", "for-carol", "loose", "news")
    #expect(bob.home.list("Inbox") == ["for-bob", "news"])
    #expect(carol.home.list("Inbox") == ["for-carol", "loose", "news"])
    withExtendedLifetime((watcher, late)) {}
  }

  @Test func aWaitingItemKeepsItsDeviceWhenAnotherIsTrustedAndItIsRenamed() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hosts: 3)
    let carol = try await TestDevice("carol", on: alice.lan[3])
    for path in ["loose", "@bob/named"] { try alice.home.write("Outbox/\(path)", path) }
    var watcher = try await alice.serve(["watch"])
    try await alice.waitForOutboxRow("loose", "bob")
    try await alice.trust(carol)
    #expect(try await alice.run(["trust", bob.id, "--as", "robert"]).status == 0)
    try await alice.waitForOutboxRow("loose", "robert")
    try await watcher.kill(SIGTERM)
    watcher = try await alice.serve(["watch"])
    let receiver = try await bob.serve(["receive"])
    try await alice.waitUntilSent("loose", "named")
    #expect(bob.home.list("Inbox") == ["loose", "named"])
    withExtendedLifetime((watcher, receiver)) {}
  }

  @Test func aDeclinedItemIsHeldAcrossRestartsUntilItIsResumed() async throws {
    let lan = try LAN(hosts: 2)
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    try alice.home.write("Outbox/gift", "gift")
    let receiver = try await bob.serve(["receive", "--accept", "trusted"])
    var watcher = try await alice.serve(["watch"])
    try await alice.waitForOutboxRow("gift", "no device is trusted")
    try await alice.trust(bob)
    try await alice.succeed("resume", "gift")
    try await alice.waitForOutboxRow("gift", "held bob declined")
    try await watcher.kill(SIGTERM)

    try await bob.trust(alice)
    watcher = try await alice.serve(["watch"])
    try alice.home.write("Outbox/later", "later")
    try await alice.waitUntilSent("later")
    try await alice.waitForOutboxRow("gift", "held bob declined")
    #expect(bob.home.list("Inbox") == ["later"])
    #expect(try await alice.run(["resume", "gift"]).status == 0)
    try await alice.waitUntilSent("gift", "later")
    withExtendedLifetime((watcher, receiver)) {}
  }

  @Test func whatWasNotDeliveredWholeStaysAndTheRestGoes() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try bob.home.write("Inbox/taken", "bob's own")
    for path in ["taken", "locked", "d/locked", "d/open", "plain", "unwanted"] {
      try alice.home.write("Outbox/\(path)", path)
    }
    try await alice.inOutbox("chmod 0 locked d/locked")
    let watcher = try await alice.serve(["watch"], options: .init(isUnprivileged: true))
    try await alice.waitForOutboxRow("unwanted", "waiting")
    #expect(try await alice.run(["cancel", "unwanted"]).status == 0)
    let receiver = try await bob.serve(["receive", "--on-conflict", "skip"])
    try await alice.waitForOutboxRow("taken", "held delivered in part")
    try await alice.waitForOutboxRow("d", "held delivered in part")
    try await alice.waitForOutboxRow("locked", "permission denied")
    try await alice.waitForOutboxRow("unwanted", "held it was cancelled")
    try await alice.waitUntilSent("plain")
    #expect(bob.home.list("Inbox") == ["d", "plain", "taken"])
    #expect(bob.home.list("Inbox/d") == ["open"])
    try await alice.inOutbox("chmod 644 locked")
    try await alice.waitUntilSent("locked", "plain")
    try FileManager.default.removeItem(atPath: bob.home["Inbox/taken"])
    #expect(try await alice.run(["resume", "taken"]).status == 0)
    try await alice.waitUntilSent("locked", "plain", "taken")
    #expect(try bob.home.text("Inbox/taken") == "taken")
    withExtendedLifetime((watcher, receiver)) {}
  }

  @Test func itemsThatNeverFitMakeWayAndGoOnceTheyAreSmaller() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let small = try Scratch(capacity: 1 << 20)
    for number in 0..<12 { try alice.home.write("Outbox/big\(number)/deep/film", randomBytes: 2 << 20) }
    let services = [
      try await bob.serve(["receive", "--inbox", small.path]), try await alice.serve(["watch"]),
    ]
    try await services[1].waitForEvent("waiting", count: 12) { $0["reason"]?.contains("free") == true }
    try alice.home.write("Outbox/note", "fits")
    try alice.home.write("Outbox/big0/deep/film", "trimmed")
    try await alice.waitUntilSent("big0", "note")
    #expect(small.list() == ["big0", "note"])
  }

  @Test func aReadOnlyFolderIsFilledMergedAndMovedWithoutPrivileges() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let services = [
      try await bob.serve(["receive"], options: .init(isUnprivileged: true)),
      try await alice.serve(["watch"], options: .init(isUnprivileged: true)),
    ]
    for (name, sent) in [("first", "ro"), ("second", "ro (1)")] {
      try alice.home.write("ro/inner/\(name)", randomBytes: 600_000)
      try await alice.inOutbox("chmod -R a-w ../ro; mv ../ro .")
      try await waitUntil("\(sent) in Sent") { alice.home.exists("Sent/\(sent)") }
    }
    let modes = try await bob.host.shell("cd '\(bob.home["Inbox"])'; stat -c %a ro ro/inner ro/inner/*")
    #expect(modes == "555\n555\n444\n444\n")
    withExtendedLifetime(services) {}
  }
}
