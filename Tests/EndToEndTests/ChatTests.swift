import FerryTestSupport
import Foundation
import Testing

@Suite struct ChatTests {
  @Test func twoInvitedDevicesHearEachOtherBesideARunningService() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hosts: 3)
    let carol = try await TestDevice("carol", on: alice.lan[3])
    try await alice.trust(carol)
    try await carol.trust(alice)
    let service = try await bob.serve()
    let guests = try await [bob.serve(["chat"]), carol.serve(["chat"])]
    let host = try alice.start(["chat", "--to", "bob", "--to", "carol"])
    for guest in guests { try await guest.waitForEvent("joined", count: 2) }

    try guests[0].type("hello \u{1B}[2J\r\n")
    let heard = try await guests[1].waitForEvent("message")
    #expect(heard["text"] == "hello \u{1B}[2J" && heard["peerId"] == bob.id)
    try await host.waitForText("bob: hello")
    try host.type("goodbye")
    let outcome = try await host.finish()
    #expect(outcome.status == 0 && outcome.output == "bob: hello \\x1b[2J\n", "\(outcome)")

    try await guests[0].waitForEvent("left")
    #expect(guests[0].events.suffix(2).map { $0["text"] ?? $0["peer"] } == ["goodbye", "alice"])
    try guests[1].type("still here\n")
    try await guests[0].waitForEvent("message") { $0["text"] == "still here" }
    #expect(try await alice.run(["send", "--text", "hi", "--to", "bob"]).status == 0)
    try await service.waitForEvent("received")
  }

  @Test func aMemberWhoIsBlockedMeanwhileIsNeitherHeardNorTold() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let guest = try await bob.serve(["chat"])
    let host = try await alice.serve(["chat", "--to", "bob"])
    for member in [host, guest] { try await member.waitForEvent("joined") }
    #expect(try await alice.run(["block", "bob"]).status == 0)
    try guest.type("unwelcome\n")
    for member in [host, guest] { try await member.waitForEvent("left") }
    #expect(!host.output.contains("unwelcome"))
  }

  @Test func aPipedLineWaitsForAChatThatSharesTheHost() async throws {
    let host = try LAN(hosts: 1)[1]
    let alice = try await TestDevice("alice", on: host)
    let bob = try await TestDevice("bob", on: host)
    try await alice.trust(bob, withAddress: true)
    try await bob.trust(alice)
    // Alice takes the usual port, so the address she knows for Bob leads back to herself.
    let inviter = try await alice.serve(["chat", "--to", "bob"])
    let guest = try bob.start(["chat"])
    try guest.type("early\n")
    #expect(try await guest.finish().status == 0)
    #expect(try await inviter.waitForEvent("message")["text"] == "early")
  }

  @Test func aStrangerIsNeitherInvitedNorLetInUnasked() async throws {
    let lan = try LAN()
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let strict = try await bob.serve(["chat", "--accept", "trusted"])
    #expect(try await alice.run(["chat", "--to", bob.target]).status == 4)
    try await strict.kill()

    let asking = try await bob.serve(["chat"])
    #expect(try await alice.run(["chat", "--to", "bob"]).status == 4)
    let declined = try alice.start(["chat", "--to", bob.target])
    try await asking.waitForEvent("invited")
    try asking.type("/decline\n")
    #expect(try await declined.waitForExit().status == 4)
    #expect(!asking.events.contains { $0.name == "joined" })
  }

  @Test func onTerminalsAStrangerJoinsAfterACodeAndAnAnswer() async throws {
    let lan = try LAN()
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let guest = try bob.start(["chat"], options: TerminalTests.terminal)
    let host = try alice.start(["chat", "--to", bob.host.address], options: TerminalTests.terminal)
    try await host.waitForText("Same code")
    try await guest.waitForText("the code " + #require(host.output.firstMatch(of: /Code: (\d{6})/)).1)
    try host.type("y\r")
    try await guest.waitForText("invites you")
    try guest.type("/accept\r")
    try await guest.waitForText("joined")
    try guest.type("hex\u{7F}llo\r\u{04}")
    try await host.waitForText("): hello")
    #expect(try await guest.waitForExit().status == 0)
    try await host.waitForText("left")
  }
}
