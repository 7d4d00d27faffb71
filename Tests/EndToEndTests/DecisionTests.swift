import FerryTestSupport
import Foundation
import Testing

/// What a user has paused or cancelled stays so, whichever side restarts.
@Suite(.serialized)
struct DecisionTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  private func succeed(_ device: TestDevice, _ arguments: String...) async throws {
    let outcome = try await device.run(arguments)
    try #require(outcome.status == 0, "\(outcome)")
  }

  private func rows(_ key: String, of device: TestDevice) async throws -> [[String: Any]] {
    try await device.run(["status", "--json"]).events.first?.fields[key] as? [[String: Any]] ?? []
  }

  private func history(of device: TestDevice) async throws -> [String] {
    try await device.run(["history", "--json"]).events.map {
      "\($0["transfer"]!) \($0["name"]!) \($0["outcome"]!)"
    }
  }

  /// A dropped film of which bob has a part.
  private func startFilm() async throws -> (sender: TestProcess, receiver: TestProcess) {
    try alice.home.write("Outbox/film", randomBytes: 20 << 20)
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch", "--limit", "300k"])
    try await receiver.waitForProgress(beyond: 0)
    return (sender, receiver)
  }

  private func waitUntilNothingIsStaged() async throws {
    try await waitUntil("the part to go") { bob.home.list("Inbox/.ferry").isEmpty }
    #expect(bob.home.list("Inbox").isEmpty)
  }

  @Test(arguments: [true, false])
  func aReceiversCancelOutlastsItsRestartAndTheSenderIsTold(isRunning: Bool) async throws {
    let first = try await startFilm()
    try await first.sender.kill()
    if isRunning { try await succeed(bob, "cancel", "film") }
    try await first.receiver.kill()
    if !isRunning { try await succeed(bob, "cancel", "film") }
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch"])
    let id = try await sender.waitForEvent("cancelled")["transfer"]!
    try await waitUntilNothingIsStaged()
    for device in [alice, bob] { #expect(try await history(of: device) == ["\(id) film cancelled"]) }
    #expect(try await rows("outbox", of: alice).map { $0["state"] as? String } == ["held"])

    try await succeed(alice, "resume", "film")
    try await receiver.waitForEvent("received")
  }

  @Test func aSendersCancelOutlastsItsRestartAndTheReceiverDiscardsItsPart() async throws {
    let first = try await startFilm()
    try await first.receiver.kill()
    try await succeed(alice, "cancel", "film")
    try await first.sender.kill()
    #expect(!bob.home.list("Inbox/.ferry").isEmpty)
    let sender = try await alice.serve(["watch"])
    let receiver = try await bob.serve(["receive"])
    try await receiver.waitForEvent("cancelled")
    try await waitUntilNothingIsStaged()
    #expect(try await history(of: alice) == history(of: bob))
    #expect(sender.isRunning && alice.home.exists("Outbox/film"))
  }

  @Test(arguments: [["run"], ["send", "--text", "hi", "--to", "bob"]])
  func aDismissedSendIsDiscardedWhenTheDevicesNextMeet(meeting: [String]) async throws {
    let receiver = try await bob.serve(["receive"])
    let send = try alice.start([
      "send", try alice.home.write("film", randomBytes: 8 << 20), "--to", "bob", "--limit", "300k",
    ])
    try await receiver.waitForProgress(beyond: 0)
    try await send.kill(SIGINT)
    try await succeed(alice, "cancel", "film")
    let command = try alice.start(meeting)
    try await receiver.waitForEvent("cancelled") { $0["name"] == "film" }
    try await waitUntil("the part to go") { bob.home.list("Inbox/.ferry").isEmpty }
    withExtendedLifetime(command) {}
  }

  @Test func aRunningServiceTellsOfAPausedSendThatWasKilledAndThenDismissed() async throws {
    let services = [try await bob.serve(), try await alice.serve()]
    let send = try alice.start([
      "send", try alice.home.write("film", randomBytes: 8 << 20), "--to", "bob", "--limit", "300k",
    ])
    try await services[0].waitForProgress(beyond: 100_000)
    try await succeed(alice, "pause", "film")
    try await send.kill()
    #expect(try await alice.run(["status"]).output.contains("film to bob, paused"))
    try await succeed(alice, "cancel", "film")
    try await services[0].waitForEvent("cancelled")
    try await waitUntilNothingIsStaged()
  }

  @Test func aCancelIsInTheHistoryEvenIfTheItemWasNeverOffered() async throws {
    let service = try await alice.serve(["watch"])
    try alice.home.write("Outbox/note", "x")
    try await waitUntil("the note in status") { try await rows("outbox", of: alice).count == 1 }
    try await succeed(alice, "cancel", "note")
    let id = try await service.waitForEvent("cancelled")["transfer"]!
    #expect(try await history(of: alice) == ["\(id) note cancelled"])
  }

  @Test func aDevicesPausePassesToItsNewKey() async throws {
    try await succeed(alice, "pause", "--to", "bob")
    let anew = try await TestDevice("bob", on: bob.host)
    try await succeed(alice, "trust", anew.id, "--as", "bob", "--replace")
    #expect(try await alice.run(["status"]).output.contains("Transfers with bob are paused"))
  }

  @Test func aYesToAnItemsDeviceLiftsNoPause() async throws {
    let carol = try await TestDevice("carol", on: alice.host)
    for name in ["note", "other"] { try carol.home.write("Outbox/\(name)", "x") }
    try await succeed(carol, "pause", "note")
    try await carol.trust(bob)
    try await succeed(carol, "resume")
    #expect(
      try await rows("outbox", of: carol).map { "\($0["name"]!) \($0["state"]!)" } == [
        "note held", "other waiting",
      ])
  }

  @Test func aDeclineEndsWhatAnEarlierYesHadBegun() async throws {
    try await succeed(bob, "forget", "alice")
    let receiver = try await bob.serve(["receive"])
    let send = [
      "send", try alice.home.write("film", randomBytes: 8 << 20), "--to", bob.target, "--limit", "300k",
    ]
    let first = try alice.start(send)
    try await receiver.waitForEvent("offer")
    try await succeed(bob, "accept")
    try await receiver.waitForProgress(beyond: 0)
    try await first.kill()
    try await receiver.waitForEvent("waiting")
    try alice.home.write("film", randomBytes: 9 << 20)
    let second = try alice.start(send)
    try await receiver.waitForEvent("offer", count: 2)
    try await succeed(bob, "decline")
    #expect(try await second.finish().status == 4)
    try await waitUntilNothingIsStaged()
    try await waitUntil("an empty status") { try await rows("transfers", of: bob).isEmpty }
  }

  @Test func aReceiversPauseIsListedAfterItsRestartAndStillHolds() async throws {
    let first = try await startFilm()
    try await succeed(bob, "pause", "film")
    try await first.receiver.kill()
    try await first.sender.kill()
    #expect(try await rows("transfers", of: bob).map { $0["state"] as? String } == ["paused"])
    let receiver = try await bob.serve(["receive"])
    #expect(try await rows("transfers", of: bob).map { $0["state"] as? String } == ["paused"])
    let sender = try await alice.serve(["watch"])
    try alice.home.write("Outbox/later", randomBytes: 21 << 20)
    try await sender.waitForEvent("delivered")
    #expect(bob.home.list("Inbox") == ["later"])
    try await succeed(bob, "resume", "film")
    try await receiver.waitForEvent("received", count: 2)
  }

  @Test func aSendersPauseIsListedAfterTheReceiversRestart() async throws {
    let first = try await startFilm()
    try await succeed(alice, "pause", "film")
    try await first.receiver.waitForEvent("paused")
    try await first.sender.kill()
    try await first.receiver.kill()
    let receiver = try await bob.serve(["receive"])
    let reasons = try await rows("transfers", of: bob).map { $0["reason"] as? String }
    #expect(reasons == ["paused on the other device"])
    try await succeed(alice, "resume", "film")
    let sender = try await alice.serve(["watch"])
    try await sender.waitForEvent("delivered")
    try await receiver.waitForEvent("received")
  }

  @Test func aPauseOfEverythingHoldsWhatADeviceSendsAfterARestart() async throws {
    let first = try await bob.serve(["receive"])
    try await succeed(bob, "pause", "--all")
    try await first.kill()
    let receiver = try await bob.serve(["receive"])
    let send = try alice.start(["send", try alice.home.write("note", "x"), "--to", "bob", "--json"])
    #expect(try await send.waitForEvent("paused")["reason"] == "paused on the other device")
    #expect(bob.home.list("Inbox").isEmpty)
    try await succeed(bob, "resume")
    #expect(try await send.finish().status == 0)
    try await receiver.waitForEvent("received")
  }

  @Test func aPauseOfEverythingHoldsASendWhichSaysWhy() async throws {
    let receiver = try await bob.serve(["receive"])
    try await succeed(alice, "pause", "--all")
    let send = try alice.start(["send", try alice.home.write("note", "x"), "--to", "bob"])
    try await send.waitForText("since `ferry pause` is in force")
    try await waitUntil("the send in status") { try await rows("transfers", of: alice).count == 1 }
    #expect(bob.home.list("Inbox").isEmpty)
    try await succeed(alice, "resume")
    #expect(try await send.finish().status == 0)
    try await receiver.waitForEvent("received")
  }

  @Test func pausedItemsTakeNoPlaceInTheQueue() async throws {
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--limit", "10M"])]
    for number in 1...4 {
      try await alice.script("head -c 200M /dev/urandom >film; mv film Outbox/film\(number)")
      try await services[0].waitForEvent("started", count: number)
      try await succeed(alice, "pause", "film\(number)")
    }
    try alice.home.write("Outbox/fifth", randomBytes: 17 << 20)
    #expect(try await services[0].waitForEvent("received")["name"] == "fifth")
  }

  @Test func aPathThatIsQueuedAgainRightAfterTheReceiversCancelGoes() async throws {
    let film = try alice.home.write("film", randomBytes: 3 << 20)
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--limit", "1M"])]
    try await succeed(alice, "send", film, "--to", "bob", "--queue")
    try await services[0].waitForProgress(beyond: 0)
    try await succeed(bob, "cancel", "film")
    try await succeed(alice, "send", film, "--to", "bob", "--queue")
    try await services[1].waitForEvent("delivered")
    #expect(try await differences(between: film, and: bob.home["Inbox/film"]) == "")
  }

  @Test func theDatabasesHoldEverythingWithoutTheirLogsAfterACleanStop() async throws {
    let service = try await alice.serve()
    try await succeed(alice, "send", try alice.home.write("note", "x"), "--to", "bob", "--queue")
    try await service.kill(SIGTERM)
    for device in [alice, bob] { try await device.script("rm -f state/*-wal state/*-shm") }
    let services = [try await bob.serve(["receive"]), try await alice.serve()]
    #expect(try await services[0].waitForEvent("received")["name"] == "note")
  }

  @Test func aSendThatTimedOutAndWasThenQueuedIsOneRecordThatACancelEnds() async throws {
    let note = try alice.home.write("note", "x")
    #expect(try await alice.run(["send", note, "--to", "bob", "--timeout", "1"]).status == 3)
    try await succeed(alice, "send", note, "--to", "bob", "--queue")
    #expect(try await rows("outbox", of: alice).count + rows("unfinished", of: alice).count == 1)
    try await succeed(alice, "cancel", "note")
    try await succeed(alice, "send", try alice.home.write("later", "x"), "--to", "bob", "--queue")
    let services = [try await bob.serve(["receive"]), try await alice.serve()]
    try await services[1].waitForEvent("delivered")
    #expect(try await rows("outbox", of: alice).isEmpty)
    #expect(bob.home.list("Inbox") == ["later"])
  }

  @Test func aSendTakesOverWhatWasQueuedSoThatItArrivesOnce() async throws {
    let note = try alice.home.write("note", "x")
    let service = try await alice.serve(["watch"])
    try await succeed(alice, "send", note, "--to", "bob", "--queue")
    let send = try alice.start(["send", note, "--to", "bob", "--json"])
    try await send.waitForEvent("waiting")
    let receiver = try await bob.serve(["receive"])
    #expect(try await send.finish().status == 0)
    #expect(try await rows("outbox", of: alice).isEmpty)
    #expect(try await history(of: alice).count == 1)
    #expect(service.isRunning && receiver.isRunning)
  }
}
