import FerryTestSupport
import Foundation
import Testing

/// Outbox items that travel together, and what each keeps for itself.
@Suite struct SharedTransferTests {
  let alice: TestDevice
  let bob: TestDevice
  let names = (100..<160).map { "photo-\($0).jpg" }

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  /// They lie in the outbox before anything watches it, and so are one drop however slow the machine is.
  private func dropFiles() throws { for name in names { try alice.home.write("Outbox/\(name)", name) } }

  private func names(of event: String, in process: TestProcess) -> [String] {
    process.events.filter { $0.name == event }.compactMap { $0["name"] }.sorted()
  }

  @Test func eachItemKeepsItsEventsHookAndHistoryAndTheDropMakesOneNotification() async throws {
    try dropFiles()
    try bob.home.write("bin/notify-send", "#!/bin/sh\necho \"$@\" >>'\(bob.home["notified"])'\n")
    try FileManager.default.setAttributes(
      [.posixPermissions: 0o755], ofItemAtPath: bob.home["bin/notify-send"])
    let receiver = try await bob.serve(
      ["receive", "--on-receive", "touch \"\(bob.home.path)/hook-${FERRY_PATH##*/}\""],
      options: .init(environment: ["PATH": bob.home["bin"] + ":/usr/bin:/bin"]))
    let sender = try await alice.serve(["watch"])
    try await waitUntil("everything in Sent") { alice.home.list("Sent") == names }
    try await receiver.waitForEvent("received", count: names.count)
    try await sender.waitForEvent("delivered", count: names.count)
    for event in ["offer", "started", "received"] { #expect(names(of: event, in: receiver) == names) }
    for event in ["started", "delivered"] { #expect(names(of: event, in: sender) == names) }
    #expect(Set(sender.events.filter { $0.name == "delivered" }.map { $0["transfer"] }).count == names.count)
    for device in [alice, bob] {
      #expect(try await device.run(["history", "--json"]).events.compactMap { $0["name"] }.sorted() == names)
    }
    try await waitUntil("every hook") { bob.home.list().count { $0.hasPrefix("hook-") } == names.count }
    let notified = try await eventually("a notification") {
      (try? String(contentsOfFile: bob.home["notified"], encoding: .utf8)).flatMap { $0.isEmpty ? nil : $0 }
    }
    #expect(notified.split(separator: "\n").count == 1 && notified.contains("and 59 more"))
  }

  @Test(arguments: ["accept", "decline"])
  func oneDropIsOneQuestion(answer: String) async throws {
    #expect(try await bob.run(["forget", "alice"]).status == 0)
    try dropFiles()
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch"])
    let question = try await receiver.waitForEvent("offer")
    #expect(question["state"] == "offered" && question["name"]?.hasSuffix("and 59 more") == true)
    try await sender.waitForEvent("waiting") { $0["reason"] == "waiting to be accepted" }
    #expect(try await bob.run([answer]).status == 0)
    let ending = answer == "accept" ? "delivered" : "failed"
    try await sender.waitForEvent(ending, count: names.count)
    #expect(names(of: ending, in: sender) == names)
    #expect(bob.home.list("Inbox") == (answer == "accept" ? names : []))
    #expect(receiver.events.count { $0["state"] == "offered" } == 1)
  }

  @Test func anAnswerDoesNotCoverItemsThatJoinTheOfferLater() async throws {
    #expect(try await bob.run(["forget", "alice"]).status == 0)
    try alice.home.write("Outbox/a", randomBytes: 900_000)
    let receiver = try await bob.serve(["receive"])
    let first = try await alice.serve(["watch", "--limit", "20k"])
    try await receiver.waitForEvent("offer")
    #expect(try await bob.run(["accept"]).status == 0)
    try await receiver.waitForEvent("started")
    try await first.kill()
    try await receiver.waitForEvent("waiting")
    try alice.home.write("Outbox/b", randomBytes: 950_000)
    let second = try await alice.serve(["watch"])
    try await second.waitForEvent("waiting") { $0["reason"] == "waiting to be accepted" }
    #expect(!bob.home.exists("Inbox/b"))
  }

  @Test func aCommandThatEndsAfterOneTransferTakesOneItem() async throws {
    try dropFiles()
    let sender = try await alice.serve(["watch"])
    let once = try await bob.run(["receive", "--once"])
    #expect(once.status == 0 && bob.home.list("Inbox").count == 1, "\(once)")
    let piped = try await bob.run(["receive", "--stdout"])
    #expect(piped.status == 0 && names.contains(piped.output), "\(piped)")
    try await waitUntil("two items in Sent") { alice.home.list("Sent").count == 2 }
    #expect(!sender.events.contains { $0.name == "failed" })
  }

  @Test func aPauseOnTheOtherSideIsShownAsAPause() async throws {
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch", "--limit", "500k"])
    _ = try await alice.host.run(["sh", "-c", "head -c 3M /dev/urandom >'\(alice.home["Outbox/film"])'"])
    try await receiver.waitForEvent("progress")
    #expect(try await bob.run(["pause", "film"]).status == 0)
    #expect(try await sender.waitForEvent("paused")["reason"] == "paused on the other device")
    #expect(try await bob.run(["resume", "film"]).status == 0)
    try await sender.waitForEvent("resumed")
    try await sender.waitForEvent("delivered")
  }

  @Test func pausingOneIncomingItemHoldsUpNoOther() async throws {
    for (name, size) in ["a": 1_200_000, "b": 1_300_000, "c": 1_400_000] {
      try alice.home.write("Outbox/\(name)", randomBytes: size)
    }
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch", "--limit", "400k"])
    try await receiver.waitForEvent("started")
    #expect(try await bob.run(["pause", "b"]).status == 0)
    try await sender.waitForEvent("paused") { $0["name"] == "b" }
    try await receiver.waitForEvent("received", count: 2)
    #expect(bob.home.list("Inbox") == ["a", "c"])
    #expect(try await bob.run(["resume", "b"]).status == 0)
    try await waitUntil("everything in Sent") { alice.home.list("Sent") == ["a", "b", "c"] }
  }

  @Test func cancellingWhileTheSenderIsAwayDiscardsThePartialAtOnce() async throws {
    try alice.home.write("Outbox/film", randomBytes: 3_000_000)
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch", "--limit", "100k"])
    try await receiver.waitForEvent("progress")
    try await sender.kill()
    try await receiver.waitForEvent("waiting")
    #expect(try await bob.run(["cancel", "film"]).status == 0)
    try await waitUntil("no partial") { bob.home.list("Inbox/.ferry").isEmpty }
  }

  @Test func aTrustedDeviceThatIsSlowToBeginIsNotSaidToBeAsking() async throws {
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch"])
    try alice.home.write("Outbox/first", "1")
    try await sender.waitForEvent("delivered")
    receiver.signal(SIGSTOP)
    try alice.home.write("Outbox/second", "2")
    let reason = try await sender.waitForEvent("waiting") { $0["name"] == "second" }["reason"]
    receiver.signal(SIGCONT)
    #expect(reason?.hasPrefix("waiting for the device to") == true)
  }
}
