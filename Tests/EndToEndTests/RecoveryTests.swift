import FerryTestSupport
import Foundation
import Testing

/// Transfers that finish by themselves after something broke.
@Suite(.serialized)
struct RecoveryTests {
  @Test func aTransferSurvivesTheDeathOfEachSideWithoutSendingMuchTwice() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let size = 48 << 20
    let source = try alice.home.write("big", randomBytes: size)
    try await alice.host.limitRate("100mbit")
    var sender = try await alice.serve(["watch"])
    var receiver = try await bob.serve(["receive"])
    try await alice.host.shell("ln '\(source)' '\(alice.home["Outbox/big"])'")
    try await receiver.waitForProgress(beyond: size * 35 / 100)
    try await receiver.kill()
    receiver = try await bob.serve(["receive"])
    try await receiver.waitForProgress(beyond: size * 70 / 100)
    try await sender.kill()
    sender = try await alice.serve(["watch"])
    try await waitUntil("the move to Sent") { alice.home.exists("Sent/big") }
    #expect(bob.home.list("Inbox") == ["big"] && sender.isRunning)
    #expect(try await differences(between: source, and: bob.home["Inbox/big"]) == "")
    #expect(try await alice.host.wireBytes() < size * 125 / 100)
  }

  @Test func anInterruptedSendResumesWhenRunAgainAndNeedsNoSecondConsent() async throws {
    let lan = try LAN()
    let eve = try await TestDevice("eve", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let size = 16 << 20
    let send = ["send", try eve.home.write("big", randomBytes: size), "--to", bob.target]
    var receiver = try await bob.serve(["receive"])
    let first = try eve.start(send + ["--limit", "4M"])
    try await receiver.waitForEvent("offer")
    #expect(try await bob.run(["accept"]).status == 0)
    try await receiver.waitForProgress(beyond: size / 2)
    #expect(try await first.kill(SIGINT).status == 130)
    #expect(try await eve.run(["status"]).output.contains("big"))
    try await receiver.kill(SIGTERM)
    receiver = try await bob.serve(["receive"])
    #expect(try await eve.run(send).status == 0)
    #expect(try await differences(between: send[1], and: bob.home["Inbox/big"]) == "")
    #expect(try await eve.host.wireBytes() < size * 14 / 10)
    #expect(!receiver.events.contains { $0["state"] == "offered" })
  }

  @Test func aTransferResumesWhenTheLinkComesBackWithAnotherAddress() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let source = try alice.home.write("big", randomBytes: 8 << 20)
    let receiver = try await bob.serve(["receive"])
    let sender = try alice.start([
      "send", source, "--to", "bob", "--limit", "3M", "--timeout", "80", "--json",
    ])
    try await receiver.waitForProgress(beyond: 1 << 20)
    try await bob.host.shell("ip link set eth0 down && ip addr flush dev eth0")
    try await sender.waitForEvent("waiting") { ($0.number("bytes") ?? 0) > 0 }
    try await bob.host.shell("ip addr add 10.77.0.99/24 dev eth0 && ip link set eth0 up")
    let outcome = try await sender.finish()
    #expect(outcome.status == 0, "\(outcome)")
    #expect(try await differences(between: source, and: bob.home["Inbox/big"]) == "")
  }

  @Test func aFullDiskIsNamedOnBothEndsAndTheTransferGoesOnOnceItIsFreed() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = try Scratch(capacity: 16 << 20)
    let source = try alice.home.write("big", randomBytes: 8 << 20)
    let receiver = try await bob.serve(["receive", "--inbox", disk["Inbox"]])
    let sender = try alice.start([
      "send", source, "--to", bob.target, "--limit", "3M", "--timeout", "5", "--json",
    ])
    try await receiver.waitForEvent("started")
    try await bob.host.shell("! cat /dev/zero > '\(disk["filler"])'")
    for side in [sender, receiver] {
      try await side.waitForEvent("waiting") { $0["reason"]?.contains("Free some space") == true }
    }
    try FileManager.default.removeItem(atPath: disk["filler"])
    #expect(try await sender.finish().status == 0)
    #expect(try await differences(between: source, and: disk["Inbox/big"]) == "")
  }

  @Test func anAbandonedPartialExpires() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try bob.home.write("config.json", #"{"partial-expiry": "1s"}"#)
    let receiver = try await bob.serve(["receive"])
    let source = try alice.home.write("big", randomBytes: 8 << 20)
    let sender = try alice.start(["send", source, "--to", bob.target, "--limit", "300k"])
    try await receiver.waitForProgress(beyond: 600_000)
    #expect(bob.home.list("Inbox/.ferry").count == 1, "one in use is kept, however old")
    try await sender.kill()
    try await waitUntil("the partial to go") { bob.home.list("Inbox/.ferry").isEmpty && receiver.isRunning }
  }

  @Test func aSendToAnInboxThatCannotBeWrittenEndsWithTheCause() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let receiver = try await bob.serve(["receive"], options: .init(isUnprivileged: true))
    try await bob.host.shell("chmod -R a-w '\(bob.home["Inbox"])'")
    let outcome = try await alice.run(["send", try alice.home.write("note", "x"), "--to", bob.target])
    #expect(outcome.status == 1 && outcome.errors.contains("permission denied"), "\(outcome)")
    try await receiver.waitForEvent("waiting") { $0["reason"]?.contains("permission denied") == true }
  }

  @Test func aSecondSenderWaitsOutReceiveOnceAndGoesToTheNextReceiver() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let once = try await bob.serve(["receive", "--once"])
    let source = try alice.home.write("first", randomBytes: 8 << 20)
    let first = try alice.start(["send", source, "--to", bob.target, "--limit", "3M"])
    try await once.waitForEvent("started")
    let second = try alice.start(["send", "--text", "second", "--to", bob.target, "--timeout", "80"])
    #expect(try await [once.waitForExit().status, first.finish().status] == [0, 0])
    #expect(bob.home.list("Inbox") == ["first"])
    let next = try await bob.serve(["receive", "--once"])
    #expect(try await [next.waitForExit().status, second.finish().status] == [0, 0])
  }

  @Test func fiftySendersOfOneNameMakeFiftyFilesBesideAThousandIdleConnections() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let receiver = try await bob.serve(["receive", "--hidden"])
    func descriptors() throws -> Int {
      try FileManager.default.contentsOfDirectory(atPath: "/proc/\(receiver.id)/fd").count
    }
    #expect(try await alice.run(["send", "--text", "warm", "--to", bob.target]).status == 0)
    let idle = try descriptors()
    let holder = try alice.host.start([
      "bash", "-c",
      "ulimit -n 2048; for _ in {1..1000}; do exec {fd}<>/dev/tcp/\(bob.host.address)/23779; done; echo held; read",
    ])
    try await holder.waitForText("held")
    let senders = try (1...50).map {
      try alice.start(["send", try alice.home.write("\($0)/same.txt", "\($0)"), "--to", bob.target])
    }
    for sender in senders { #expect(try await sender.finish().status == 0, "\(sender.transcript)") }
    let contents = try bob.home.list("Inbox").filter { $0.hasPrefix("same") }.map {
      try bob.home.text("Inbox/\($0)")
    }
    #expect(contents.compactMap { Int($0) }.sorted() == Array(1...50))
    try await holder.kill()
    try await waitUntil("the descriptors to be closed") { try descriptors() <= idle }
  }
}

extension TestProcess {
  func waitForProgress(beyond bytes: Int) async throws {
    try await waitForEvent("progress") { ($0.number("bytes") ?? 0) > bytes }
  }
}
