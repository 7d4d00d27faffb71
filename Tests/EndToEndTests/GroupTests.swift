import FerryTestSupport
import Foundation
import Testing

@Suite(.serialized) struct GroupTests {
  let alice: TestDevice
  let bob: TestDevice
  let carol: TestDevice

  init() async throws {
    alice = try await TestDevice("alice", on: LAN(hosts: 3)[1])
    bob = try await alice.newFriend("bob", onHost: 2)
    carol = try await alice.newFriend("carol", onHost: 3)
  }

  private func groups() async throws -> [String] {
    try await alice.succeed("group", "--json").events.map { event in
      let members = (event.fields["members"] as? [[String: Any]] ?? []).compactMap { $0["name"] as? String }
      return "\(event["name"] ?? ""): \(members.joined(separator: " "))"
    }
  }

  @Test func aGroupIsSetExtendedFollowsItsDevicesAndIsRemoved() async throws {
    try await alice.succeed("group", "Team", "bob")
    try await alice.succeed("group", "team", "team", "carol")
    try await alice.succeed("group", "everyone", "all")
    try await alice.succeed("trust", "bob", "--as", "robert")
    #expect(try await groups() == ["everyone: carol robert", "Team: carol robert"])
    #expect(alice.home.list("Outbox") == ["@Team", "@all", "@carol", "@everyone", "@robert"])
    try await alice.succeed("forget", "robert")
    try await alice.succeed("group", "everyone", "--remove")
    #expect(try await groups() == ["Team: carol"])
  }

  @Test func aNameMeansOneThing() async throws {
    try await alice.succeed("group", "team", "bob")
    for (command, cause) in [
      (["group", "Bob", "carol"], "already means the device"), (["group", "all", "bob"], "every device"),
      (["group", "all", "--remove"], "every device"), (["group", "a/b", "bob"], "cannot hold /"),
      (["group", "team", "carol", "dave"], "no known device"), (["group", "taem"], "Did you mean \"team\""),
      (["trust", "carol", "--as", "TEAM"], "belongs to a group"), (["forget", "team"], "is a group"),
      (["group", "team", "bob", "--remove"], "NAME alone"),
    ] {
      let outcome = try await alice.run(command)
      #expect(outcome.status != 0 && outcome.errors.contains(cause), "\(command): \(outcome)")
    }
    #expect(try await groups() == ["team: bob"])
  }

  @Test func aGroupOrAllIsAPeer() async throws {
    try await alice.succeed("group", "team", "bob", "carol")
    let services = [
      try await bob.serve(), try await carol.serve(), try await alice.serve(["watch", "--to", "team"]),
    ]
    try await alice.succeed("send", try alice.home.write("direct", "1"), "--to", "all", "--to", "bob")
    try await alice.succeed("pause", "--to", "team")
    try await alice.succeed("send", try alice.home.write("queued", "2"), "--to", "team", "--queue")
    try alice.home.write("Outbox/loose", "3")
    try await alice.waitForOutboxRow("loose", "paused")
    try await alice.succeed("resume", "--to", "all")
    for (service, device) in zip(services, [bob, carol]) {
      try await service.waitForEvent("received", count: 3)
      #expect(device.home.list("Inbox") == ["direct", "loose", "queued"])
    }
    try await services[2].waitForEvent("delivered", count: 4)
    try await waitUntil("six records") {
      try await alice.succeed("history", "--peer", "team", "--json").events.count == 6
    }
    #expect(!services[2].events.contains { $0.name == "warning" })
  }

  @Test func aWaitingItemKeepsItsDevicesAndLaterOnesGetTheNew() async throws {
    try await alice.succeed("group", "team", "bob")
    var watcher = try await alice.serve(["watch"])
    try alice.home.write("Outbox/@team/early", "1")
    try await alice.waitForOutboxRow("@team/early", "bob")
    try await alice.succeed("group", "team", "carol")
    try await watcher.kill(SIGTERM)
    watcher = try await alice.serve(["watch"])
    try alice.home.write("Outbox/@team/late", "2")
    let receivers = [try await bob.serve(), try await carol.serve()]
    try await alice.waitUntilSent("early", "late")
    #expect(bob.home.list("Inbox") == ["early"] && carol.home.list("Inbox") == ["late"])
    withExtendedLifetime((watcher, receivers)) {}
  }

  @Test func anEmptyFolderToFillFollowsItsGroup() async throws {
    try await alice.succeed("group", "team", "bob")
    try alice.home.makeFolder("Outbox/@team/scans")
    let services = [try await alice.serve(["watch"]), try await bob.serve(), try await carol.serve()]
    try await alice.waitForOutboxRow("@team/scans", "empty folder")
    try await alice.succeed("group", "team", "carol")
    try alice.home.write("Outbox/@team/scans/page", "1")
    try await alice.waitUntilSent("scans")
    #expect(bob.home.list("Inbox") == [] && carol.home.list("Inbox/scans") == ["page"])
    withExtendedLifetime(services) {}
  }
}
