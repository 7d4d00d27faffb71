import FerryTestSupport
import Testing

/// Against programs that other people wrote, and against a second Ferry.
struct InteropTests {
  @Test func filesGoBothWaysWithLocalsenddFoundByMulticast() async throws {
    let desk = try await Receiver(["--localsend"])
    let daemon = try await LocalSendDaemon(
      on: desk.device.lan[2], alias: "Kitchen Tablet", ["--pin", "2468"])
    let files = try Scratch()
    try files.write("写真 1.bin", randomBytes: 2_000_000)
    try files.write("note.txt", "note")
    let paths = files.list().map { files[$0] }

    try await waitUntil("localsendd to list Ferry") {
      try await daemon.control(["devices"]).output.contains("desk")
    }
    let inbound = try await daemon.control(["send"] + paths + ["--to", "desk", "--wait"])
    #expect(inbound.status == 0, "\(inbound)")
    #expect(try await differences(between: files.path, and: desk.home["Inbox"]) == "")

    let peers = try desk.device.start(["peers", "--json", "--wait", "80"])
    try await peers.waitForEvent("peer-found") { $0["name"] == "Kitchen Tablet" && $0["kind"] == "localsend" }
    try await peers.kill(2)
    let outbound = try await desk.device.run(
      ["send"] + paths + ["--to", "localsend:kitchen tablet", "--pin", "2468"])
    #expect(outbound.status == 0, "\(outbound)")
    #expect(try await differences(between: files.path, and: daemon.home["Downloads"]) == "")

    // Those two commands announced ports that have since closed.
    try await waitUntil("localsendd to reach the receiver again") {
      try await daemon.control(["send", paths[0], "--to", "desk", "--wait"]).status == 0
    }
  }

  @Test func localsendCLISendsWithoutACertificate() async throws {
    let desk = try await Receiver(["--localsend"])
    let files = try Scratch()
    let outcome = try await runLocalSendCLI(
      on: desk.device.lan[2], ["send", "10.77.0.1", files.write("a.bin", randomBytes: 1_000_000)])
    #expect(outcome.status == 0, "\(outcome)")
    #expect(try await desk.process.waitForEvent("received")["peerId"] == "10.77.0.2")
    #expect(try await differences(between: files.path, and: desk.home["Inbox"]) == "")
  }

  @Test func aDeviceWithEncryptionOffIsSentNothing() async throws {
    let desk = try await TestDevice("desk", on: LAN()[1])
    let daemon = try await LocalSendDaemon(on: desk.lan[2], alias: "Open", ["--no-encryption"])
    let outcome = try await desk.run([
      "send", desk.home.write("a", "a"), "--to", "localsend:10.77.0.2", "--timeout", "6",
    ])
    #expect(outcome.status == 3 && outcome.errors.contains("encryption"), "\(outcome)")
    #expect(daemon.home.list("Downloads") == [])
  }

  @Test func aFerryThatOnlyLooksAroundIsNotListed() async throws {
    let lan = try LAN(hosts: 3)
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let looking = try alice.start(["peers", "--json", "--wait", "80"])
    try await lan[1].waitUntilInLocalSendGroup()
    #expect(try await bob.run(["peers", "--wait", "3"]).status == 0)
    let phone = try await StrictReceiver(on: lan[3], for: alice)
    try await looking.waitForEvent("peer-found") { $0["id"] == "localsend:\(phone.identity.fingerprint)" }
    #expect(looking.events.filter { $0.name == "peer-found" }.count == 1)
  }

  @Test func twoFerriesFindEachOtherWithOnlyLinkLocalIPv6() async throws {
    let lan = try LAN(hasIPv4: false)
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let receiver = try await bob.serve(["receive", "--localsend", "--accept", "all", "--once"])
    let outcome = try await alice.run(["send", alice.home.write("empty", ""), "--to", "localsend:bob"])
    #expect(outcome.status == 0, "\(outcome)")
    #expect(try await receiver.waitForExit().status == 0)
    #expect(bob.home.list("Inbox") == ["empty"])
  }
}
