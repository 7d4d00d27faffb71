import FerryTestSupport
import Foundation
import Testing

/// Seeing and steering many items at once.
@Suite(.serialized)
struct QueueCommandTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair(hosts: 3) }

  private func drop(_ count: Int, bytes: Int = 10, in folder: String = "") throws {
    for number in 0..<count {
      try alice.home.write("Outbox/\(folder)f\(1000 + number)", randomBytes: bytes, seed: UInt64(number + 1))
    }
  }

  private func status(_ key: String, _ options: String...) async throws -> [[String: Any]] {
    try await alice.run(["status", "--json"] + options).events.first?.fields[key] as? [[String: Any]] ?? []
  }

  private func waitForQueue(of count: Int) async throws {
    try await waitUntil("\(count) queued") {
      try await status("queues").contains { $0["items"] as? Int == count }
    }
  }

  @Test func aPausedDeviceShowsEvenWithNothingQueuedAndAfterARestart() async throws {
    let first = try await alice.serve()
    try await steer("pause", "--to", "bob")
    try await first.kill(SIGTERM)
    let service = try await alice.serve()
    #expect(try await alice.run(["status"]).output.contains("Transfers with bob are paused"))
    #expect(try await alice.run(["resume"]).status == 0)
    #expect(try await alice.run(["status"]).output.contains("Nothing is waiting"))
    #expect(service.isRunning)
  }

  @discardableResult
  private func steer(_ arguments: String...) async throws -> [String] {
    let outcome = try await alice.run(arguments + ["--json"])
    try #require(outcome.status == 0, "\(outcome)")
    return outcome.events.compactMap { $0["name"] }
  }

  private func history(of device: TestDevice, _ options: String...) async throws -> [String] {
    try await device.run(["history", "--json"] + options).events.map { "\($0["name"]!) \($0["outcome"]!)" }
  }

  private func trustCarol() async throws -> TestDevice {
    let carol = try await TestDevice("carol", on: alice.lan[3])
    try await alice.trust(carol)
    try await carol.trust(alice)
    return carol
  }

  @Test func nothingFlowsBetweenPauseAllAndResume() async throws {
    try drop(200, bytes: 30_000)
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--limit", "2M"])]
    try await services[0].waitForEvent("received")
    try await steer("pause", "--all")
    try await services[1].waitForEvent("queue") { $0["state"] == "paused" }
    #expect(try await alice.run(["status"]).output.contains("paused until"))
    // Meanwhile another device sends, for long enough that the rest would have gone.
    let carol = try await trustCarol()
    try await bob.trust(carol)
    let clock = [
      "send", try carol.home.write("clock", randomBytes: 2_000_000), "--to", bob.target, "--limit", "2M",
    ]
    #expect(try await carol.run(clock).status == 0)
    let arrived = bob.home.list("Inbox").count
    #expect(try await carol.run(clock + ["--as", "clock2"]).status == 0)
    #expect(bob.home.list("Inbox").count == arrived + 1 && arrived < 200)
    try await steer("resume")
    let last = try await services[1].waitForEvent("queue") { $0.number("itemsDone") == 200 }
    #expect(
      [last.number("items"), last.number("bytes"), last.number("total")] == [200, 6_000_000, 6_000_000])
    #expect([last["peer"], last["peerId"], last["direction"]] == ["bob", bob.id, "outgoing"])
    #expect(services[1].events.contains { $0.name == "queue" && $0.number("rate") ?? 0 > 0 })
  }

  @Test func afterCancelAllBothHistoriesAgreeAndWhatArrivedIsInSent() async throws {
    try drop(100, bytes: 100_000)
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--limit", "2M"])]
    try await services[0].waitForEvent("received", count: 5)
    let cancelled = try await steer("cancel", "--all")
    #expect(!cancelled.isEmpty && Set(cancelled).count == cancelled.count)
    try await waitUntil("every item to be held or sent") {
      try await status("outbox").filter { $0["state"] as? String == "held" }.count
        + alice.home.list("Sent").count == 100
    }
    try await services[0].kill(SIGTERM)
    let sent = alice.home.list("Sent")
    #expect(bob.home.list("Inbox") == sent)
    #expect(
      try await history(of: alice).filter { $0.hasSuffix("delivered") }.sorted()
        == sent.map { $0 + " delivered" })
    #expect(
      try await history(of: bob).filter { $0.hasSuffix("received") }.sorted() == sent.map { $0 + " received" }
    )
  }

  @Test func liftingAPauseRevivesNothing() async throws {
    try drop(12)
    let watcher = try await alice.serve(["watch"])
    try await waitForQueue(of: 12)
    #expect(try await steer("cancel", "F1000", "f101?").sorted() == ["f1000", "f1010", "f1011"])
    try await steer("pause", "--all")
    try await steer("resume", "--all")
    let receiver = try await bob.serve(["receive"])
    try await waitUntil("the rest in Sent") { alice.home.list("Sent").count == 9 }
    #expect(try await status("outbox").map { $0["state"] as? String } == ["held", "held", "held"])
    #expect(try await steer("resume", "--all").count == 3)
    try await receiver.waitForEvent("received", count: 12)
    withExtendedLifetime(watcher) {}
  }

  @Test func anItemForTwoAbsentDevicesIsCancelledByItsID() async throws {
    _ = try await trustCarol()
    try alice.home.write("Outbox/@all/f", "x")
    let watcher = try await alice.serve(["watch"])
    let id = try await eventually("a row for each device") {
      let rows = try await status("outbox")
      return rows.count == 2 ? rows[0]["transfer"] as? String : nil
    }
    #expect(try await steer("cancel", id) == ["@all/f"])
    try await alice.waitForOutboxRow("@all/f", "held")
    withExtendedLifetime(watcher) {}
  }

  @Test func oneDevicesQueueIsSteeredApartFromTheOthers() async throws {
    let carol = try await trustCarol()
    try drop(3, in: "@all/")
    let watcher = try await alice.serve(["watch"])
    try await waitForQueue(of: 3)
    #expect(try await steer("pause", "--to", "BOB").count == 3)
    let receivers = [try await bob.serve(["receive"]), try await carol.serve(["receive"])]
    try await receivers[1].waitForEvent("received", count: 3)
    #expect(bob.home.list("Inbox").isEmpty)
    try await steer("resume", "--to", "bob")
    try await receivers[0].waitForEvent("received", count: 3)
    try await watcher.waitForEvent("delivered", count: 6)
    #expect(try await history(of: alice, "--peer", "carol").count == 3)
    #expect(try await history(of: alice, "--failed") == [])
  }

  @Test func aLongQueueIsSummedUpAndAnyOfItsItemsCanGoFirst() async throws {
    try drop(1200)
    let watcher = try await alice.serve(["watch"])
    try await waitForQueue(of: 1200)
    let lines = try await alice.run(["status"]).output.split(separator: "\n")
    #expect(lines.count < 20 && lines.contains { $0.contains("to bob") && $0.contains("0 of 1200 files") })
    let listed = Set(try await status("outbox").compactMap { $0["name"] as? String })
    let all = try await status("outbox", "--all").compactMap { $0["name"] as? String }
    #expect(listed.count == 1000 && Set(all).count == 1200)
    let chosen = Array(all.filter { !listed.contains($0) }.suffix(2).reversed())
    let mistaken = try await alice.run(["first"] + chosen + ["nonesuch"])
    #expect(
      mistaken.status == 1 && mistaken.errors.contains("no transfer is called \"nonesuch\""), "\(mistaken)")
    #expect(try await alice.run(["pause"] + all).errors == "Paused 1200 items.\n")
    try await steer("resume", "f*")
    let receiver = try await bob.serve(["receive"])
    try await receiver.waitForEvent("received", count: 1200)
    let order = receiver.events.filter { $0.name == "offer" }.compactMap { $0["name"] }
    #expect(Set(order.prefix(12)).isSuperset(of: chosen))
    withExtendedLifetime(watcher) {}
  }

  @Test func aSendThatTimedOutNamesTheQueueAndCanBeDismissed() async throws {
    let sent = try await alice.run([
      "send", try alice.home.write("late", "x"), "--to", "bob", "--timeout", "1",
    ])
    #expect(sent.status == 3 && sent.errors.contains("--queue"))
    #expect(try await status("unfinished").count == 1)
    #expect(try await steer("cancel", "late") == ["late"])
    #expect(try await status("unfinished").isEmpty)
    #expect(try await history(of: alice, "--failed", "--peer", "bob") == ["late failed", "late cancelled"])
  }

  @Test func aQueuedSendWaitsForAServiceAndLeavesItsSourceAlone() async throws {
    let paths = try ["kept", "gone", "later"].map { try alice.home.write("elsewhere/\($0)", $0) }
    let queued = try await alice.run(["send", paths[0], paths[1], "--to", "bob", "--queue"])
    #expect(queued.status == 0 && queued.errors.contains("`ferry run`"), "\(queued)")
    #expect(try await status("outbox").count == 2)
    try FileManager.default.removeItem(atPath: paths[1])
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch"])]
    #expect(try await services[1].waitForEvent("failed")["reason"]?.contains("no longer there") == true)
    let direct = try await alice.run(["send", paths[2], "--as", "new", "--to", "bob", "--queue", "--json"])
    #expect(direct.events.map(\.name) == ["queued"])
    try await services[1].waitForEvent("delivered", count: 2)
    #expect(bob.home.list("Inbox") == ["kept", "new"] && alice.home.list("elsewhere") == ["kept", "later"])
    #expect(try await alice.run(["send", "--text", "hi", "--to", "bob", "--queue"]).status == 2)
  }

  @Test func aLargeDropEndsWithOneSummaryOnEachSideAndNoLineForEachFile() async throws {
    try drop(300, bytes: 1000)
    let receiver = try bob.start(["receive"])
    try await receiver.waitForText("Receiving as")
    let watcher = try alice.start(["watch"])
    try await watcher.waitForText("Sent 300 files to bob (300 kB")
    try await receiver.waitForText("Received 300 files from alice (300 kB")
    for side in [watcher, receiver] { #expect(!side.errors.contains(/(Sent|Received) f1/), "\(side.errors)") }
    try alice.home.write("Outbox/lone", "x")
    try await watcher.waitForText("Sent lone to bob (1 B).")
  }

  @Test func followPicksUpALaterCommandAndNoticesItsDeath() async throws {
    let follower = try alice.start(["status", "--follow", "--json"])
    try await follower.waitForEvent("status")
    let receiver = try await bob.serve(["receive"])
    let source = try alice.home.write("slow", randomBytes: 8 << 20)
    let sender = try alice.start(["send", source, "--to", "bob", "--limit", "100k"])
    try await follower.waitForEvent("progress")
    try await sender.kill()
    #expect(try await follower.waitForExit().events.last { $0["transfer"] != nil }?.name == "interrupted")
    withExtendedLifetime(receiver) {}
  }
}
