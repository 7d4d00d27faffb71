import FerryTestSupport
import Foundation
import Testing

@Suite(.serialized) struct ReloadTests {
  let bob: TestDevice
  let alice: TestDevice

  init() async throws {
    bob = try await TestDevice("bob", on: LAN(hosts: 3)[1])
    alice = try await bob.newFriend("alice", onHost: 2)
  }

  private func reload(_ device: TestDevice, _ members: String) async throws -> [String: [String]] {
    try device.home.write("config.json", "{\(members)}")
    let event = try #require(try await device.succeed("reload", "--json").events.last)
    return event.fields.compactMapValues { $0 as? [String] }.filter { !$0.value.isEmpty }
  }

  @Test func theNameTheInboxAndVisibilityChangeWhileItRuns() async throws {
    let service = try bob.host.start([
      ferryExecutable, "--home", bob.home.path, "--json", "run", "--localsend",
    ])
    try await service.waitForEvent("ready")
    let stranger = try await TestDevice("eve", on: bob.lan[3])
    func seen() async throws -> [String] {
      try await stranger.succeed("peers", "--json").events.filter { $0.name == "peer" }.map {
        "\($0["kind"] ?? "") \($0["name"] ?? "")"
      }
      .sorted()
    }
    let hook = "on-receive: 'touch \"$FERRY_PATH.seen\"'"
    #expect(
      try await reload(bob, "name: 'kitchen', inbox: 'New', \(hook)") == [
        "applied": ["name", "inbox", "on-receive"]
      ])
    try await waitUntil("the new name") { try await seen() == ["localsend kitchen", "native kitchen"] }
    try await alice.succeed("send", try alice.home.write("a", "a"), "--to", "bob")
    try await waitUntil("the new hook") { bob.home.list("New") == ["a", "a.seen"] }

    #expect(try await reload(bob, "name: 'kitchen', hidden: true, accept: 'trusted'")["applied"]?.count == 4)
    try await waitUntil("it to hide") { try await seen() == [] }
    #expect(try await stranger.run(["send", "--text", "hi", "--to", bob.target]).status == 4)
    try await alice.succeed("send", alice.home["a"], "--to", "bob")
    #expect(bob.home.list("Inbox") == ["a"])
  }

  @Test func whatCannotChangeIsNamedEachTime() async throws {
    let service = try await bob.serve()
    for _ in 1...2 {
      #expect(
        try await reload(bob, "name: 'other', port: 4000, web: true")
          == ["needRestart": ["port", "web"], "overridden": ["name"]])
    }
    #expect(try await bob.succeed("reload").output.contains("Only after a restart: port, web."))
    try await service.kill(SIGTERM)
    #expect(try await bob.run(["reload"]).errors.contains("not running"))
  }

  @Test(arguments: [
    ("port: 70000", "line 1"), ("inbox: 'file/in'", "ot a directory"),
    ("sent: 'file/sent'", "ot a directory"),
    ("inbox: 'Outbox/in'", "inside the outbox"),
  ])
  func aBadFileChangesNothingAndSaysWhy(member: String, cause: String) async throws {
    let services = [try await bob.serve(), try await alice.serve()]
    try bob.home.write("file", "")
    try bob.home.write("config.json", "{by-sender: true, \(member)}")
    let outcome = try await bob.run(["reload"])
    #expect(outcome.status != 0 && outcome.errors.contains(cause), "\(outcome)")
    #expect(outcome.errors.contains("the old settings stay in force") && !bob.home.exists("Outbox/in"))
    try await alice.succeed("send", try alice.home.write("a", "a"), "--to", "bob")
    #expect(bob.home.list("Inbox") == ["a"])
    try bob.home.write("Outbox/b", "b")
    try await bob.waitUntilSent("b")
    withExtendedLifetime(services) {}
  }

  @Test func aTransferUnderWayGoesOnUnderTheNewLimitAndArrivesOnce() async throws {
    try alice.home.write("config.json", "{limit: '20k'}")
    let services = [try await bob.serve(), try await alice.serve()]
    try alice.home.write("Outbox/film", randomBytes: 8_000_000)
    try await alice.succeed(
      "send", try alice.home.write("queued", randomBytes: 8_000_000), "--to", "bob", "--queue")
    try await services[0].waitForEvent("progress")
    #expect(try await reload(alice, "sent: 'Done'") == ["applied": ["limit", "sent"]])
    try await waitUntil("the film in the new Sent") { alice.home.list("Done") == ["film"] }
    try await services[0].waitForEvent("received", count: 2)
    #expect(bob.home.list("Inbox") == ["film", "queued"])
    #expect(try await differences(between: alice.home["Done/film"], and: bob.home["Inbox/film"]) == "")
  }
}
