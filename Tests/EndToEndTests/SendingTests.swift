import FerryTestSupport
import Foundation
import Testing

/// Finding a device, and whom `ferry send` will send to.
@Suite(.serialized)
struct SendingTests {
  @Test func aTreeMovedIntoTheOutboxReachesAPeerFoundByDiscoveryAndMovesToSent() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let sender = try await alice.serve()
    let receiver = try await bob.serve()
    try await alice.host.shell("cd '\(alice.home.path)' && cp -r /usr/include/linux . && mv linux Outbox/")
    #expect(try await receiver.waitForEvent("received")["path"] == bob.home["Inbox/linux"])
    #expect(try await differences(between: "/usr/include/linux", and: bob.home["Inbox/linux"]) == "")
    try await sender.waitForEvent("delivered")
    try await waitUntil("the move to Sent") {
      alice.home.exists("Sent/linux") && !alice.home.exists("Outbox/linux")
    }
  }

  @Test func anItemDroppedWhileThePeerIsOffArrivesWhenItStarts() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let sender = try await alice.serve(["watch"])
    try alice.home.write("Outbox/@bob/late.txt", "late")
    try await waitUntil("the item in status") { try await alice.run(["status"]).output.contains("late.txt") }
    let receiver = try await bob.serve(["receive"])
    try await receiver.waitForEvent("received")
    try await sender.waitForEvent("delivered")
    #expect(try bob.home.text("Inbox/late.txt") == "late")
  }

  @Test func aStrangerIsDeclinedUnderAcceptTrustedUntilItIsTrusted() async throws {
    let lan = try LAN()
    let eve = try await TestDevice("eve", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let receiver = try await bob.serve(["receive", "--accept", "trusted"])
    let send = ["send", try eve.home.write("x", "x"), "--to", bob.target]
    let outcome = try await eve.run(send)
    #expect(outcome.status == 4 && outcome.errors.contains("only trusted devices"), "\(outcome)")
    #expect(bob.home.list("Inbox").isEmpty)
    try await bob.trust(eve)
    #expect(try await eve.run(send).status == 0)
    #expect(try await bob.run(["forget", "EVE"]).status == 0)
    #expect(try await eve.run(send).status == 4)
    #expect(receiver.isRunning)
  }

  @Test func aDeviceThatBorrowsATrustedNameIsSentNothing() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hosts: 3)
    let impostor = try await TestDevice("bob", on: alice.lan[3])
    let trap = try await impostor.serve(["receive", "--accept", "all"])
    let send = ["send", try alice.home.write("secret", "x"), "--to", "bob", "--timeout", "80"]
    let outcome = try await alice.run(send)
    #expect(outcome.status == 4 && outcome.errors.contains("not the trusted one"), "\(outcome)")
    let receiver = try await bob.serve(["receive"])
    try await waitUntil("both to be listed") {
      try await alice.run(["peers", "--json"]).events.count {
        $0.name == "peer" && $0.fields["nearby"] as? Bool == true
      } == 2
    }
    #expect(try await alice.run(send).status == 0)
    #expect(trap.events.map(\.name) == ["ready"] && impostor.home.list("Inbox").isEmpty)

    // As a sender, it gets no credit for the name either.
    let offering = try impostor.start(["send", "--text", "hi", "--to", bob.target])
    let offer = try await receiver.waitForEvent("offer", count: 2)
    #expect(offer["peer"]?.hasPrefix("unpaired") == true && offer["state"] == "offered" && offering.isRunning)
  }

  @Test func aNameIsFoundWithoutIPv4AndItsAddressServesOnceMulticastStops() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hasIPv4: false)
    let receiver = try await bob.serve(["receive"])
    #expect(try await alice.run(["send", "--text", "one", "--to", "Bob"]).status == 0)
    for host in [alice.host, bob.host] { try await host.drop("udp dport 5353") }
    #expect(try await alice.run(["send", "--text", "two", "--to", "bob"]).status == 0)
    #expect(try await receiver.waitForEvent("received", count: 2)["text"] == "two")
  }

  @Test func aDeadFirstAddressHoldsUpNoOther() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hosts: 3)
    try await alice.lan[3].drop("tcp dport 23779")
    #expect(
      try await alice.run(["trust", bob.id, "--as", "bob", "--address", alice.lan[3].address]).status == 0)
    let receiver = try await bob.serve(["receive"])
    #expect(try await alice.run(["send", "--text", "hi", "--to", "bob"]).status == 0)
    try await receiver.waitForEvent("received")
  }

  @Test func aSendToAnIDAtAHostOpensNoListenerAndNoDiscovery() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let sender = try alice.start(["send", "--json", "--text", "hi", "--to", bob.target])
    try await sender.waitForEvent("waiting")
    #expect(try await alice.host.shell("ss -Htuln") == "")
    let receiver = try await bob.serve(["receive", "--once", "--hidden"])
    #expect(try await sender.finish().status == 0)
    #expect(try await receiver.waitForExit().status == 0)
  }

  @Test func badInputGetsItsExitStatusAndACause() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let file = try alice.home.write("x", "x")
    let receiver = try await alice.serve(["receive"])
    let cases: [([String], Int32, String)] = [
      (["send", alice.home["missing"], "--to", "bob"], 1, "missing"),
      (["send", file, "--to", "bbo", "--timeout", "0.5"], 3, "Did you mean \"bob\"?"),
      (["send", file, "--to", bob.target, "--timeout", "0.5"], 3, "connection refused"),
      (["send", file, "--to", String(bob.id.dropLast(2))], 2, "not a device ID"),
      (["trust", alice.id, "--as", "me"], 2, "own ID"),
      (["receive"], 1, "Ferry is already running"),
    ]
    for (arguments, status, cause) in cases {
      let outcome = try await alice.run(arguments)
      #expect(outcome.status == status && outcome.errors.contains(cause), "\(arguments): \(outcome)")
    }
    #expect(receiver.isRunning)
  }

  @Test func aPipeReachesTwoDevicesAtOnce() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hosts: 3)
    let carol = try await TestDevice("carol", on: alice.lan[3])
    let source = try alice.home.write("source", randomBytes: 3_000_000)
    let toOutput = try bob.start(["receive", "--stdout", "--once"])
    let folder = try await alice.run(["send", try alice.home.makeFolder("folder"), "--to", bob.target])
    #expect(folder.status == 4 && folder.errors.contains("standard output"), "\(folder)")
    let toInbox = try await carol.serve(["receive", "--once", "--accept", "all"])
    try await alice.host.shell(
      "cat '\(source)' | \(alice.shellCommand) send - --as piped --to bob --to \(carol.target)")
    #expect(try await [toOutput.waitForExit().status, toInbox.waitForExit().status] == [0, 0])
    #expect(try Data(toOutput.outputBytes) == Data(alice.home.read("source")))
    #expect(try await differences(between: source, and: carol.home["Inbox/piped"]) == "")
  }
}
