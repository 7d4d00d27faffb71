import FerryTestSupport
import Foundation
import Testing

/// Taking a right back stops the work that it allowed.
@Suite struct WithdrawalTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  private func startSlowly(_ arguments: [String]) throws -> TestProcess {
    try alice.start(["send", "--to", bob.target, "--limit", "300k", "--json"] + arguments)
  }

  private func waitUntilNothingIsStaged() async throws {
    try await waitUntil("the part to go") { bob.home.list("Inbox/.ferry").isEmpty }
  }

  @discardableResult
  private func waitForQuestionAboutAStranger(at receiver: TestProcess) async throws -> JSONEvent {
    try await receiver.waitForEvent("offer") {
      $0["state"] == "offered" && $0["peer"]?.hasPrefix("unpaired") == true
    }
  }

  @Test(arguments: [
    "device alice --no-allow-update", "device alice --max-size 1MB", "forget alice", "block alice",
  ])
  func anUpdateStopsAndDisplacesNothing(command: String) async throws {
    try await bob.succeed(script: "ferry device alice --allow-update")
    let receiver = try await bob.serve(["receive"])
    try await alice.succeed(script: "mkdir app; echo old >app/a; ferry send app --to \(bob.target); rm app/a")
    try alice.home.write("app/big", randomBytes: 20 << 20)
    let sender = try startSlowly([alice.home["app"], "--update"])
    try await receiver.waitForProgress(beyond: 1000)
    try await bob.succeed(script: "ferry \(command)")
    // It is cancelled, or its next offer is refused.
    let outcome = try await sender.finish()
    #expect([1, 4].contains(outcome.status), "\(outcome)")
    try await waitUntilNothingIsStaged()
    #expect(try await bob.files(in: "Inbox") == ["app/a"])
  }

  @Test(arguments: [false, true], ["while both run", "while she is away", "while nothing runs"])
  func aForgottenSenderIsAskedAboutAsAStranger(wasAsked: Bool, when: String) async throws {
    if wasAsked { try await bob.succeed(script: "ferry device alice --ask") }
    let film = try alice.home.write("film", randomBytes: 20 << 20)
    var receiver = try await bob.serve(["receive"])
    var sender = try startSlowly([film])
    try await receiver.waitForEvent("offer")
    if wasAsked { try await bob.succeed(script: "ferry accept") }
    try await receiver.waitForProgress(beyond: 0)
    if when != "while both run" { try await sender.kill() }
    if when == "while nothing runs" { try await receiver.kill() }
    try await bob.succeed(script: "ferry forget alice")
    if !receiver.isRunning { receiver = try await bob.serve(["receive"]) }
    if !sender.isRunning { sender = try startSlowly([film]) }
    try await waitForQuestionAboutAStranger(at: receiver)
    try await waitUntilNothingIsStaged()
    try await bob.succeed(script: "ferry decline")
    #expect(try await sender.finish().status == 4)
    #expect(bob.home.list("Inbox").isEmpty)
  }

  @Test func aNewRuleToAskHoldsForWhatIsUnderWay() async throws {
    let receiver = try await bob.serve(["receive"])
    let sender = try startSlowly([try alice.home.write("film", randomBytes: 3 << 20)])
    try await receiver.waitForProgress(beyond: 0)
    try await bob.succeed(script: "ferry device alice --ask")
    try await receiver.waitForEvent("offer") { $0["state"] == "offered" }
    try await bob.succeed(script: "ferry accept")
    #expect(try await sender.finish().status == 0)
    #expect(try await differences(between: alice.home["film"], and: bob.home["Inbox/film"]) == "")
  }

  @Test func whatCameUnderAcceptAllIsAskedAboutOnceThatEnds() async throws {
    try bob.home.write("config.json", #"{"accept": "all"}"#)
    try await bob.succeed(script: "ferry forget alice")
    let receiver = try await bob.serve(["receive"])
    let sender = try startSlowly([try alice.home.write("film", randomBytes: 20 << 20)])
    try await receiver.waitForProgress(beyond: 0)
    try bob.home.write("config.json", #"{"accept": "ask"}"#)
    try await bob.succeed(script: "ferry reload")
    try await waitForQuestionAboutAStranger(at: receiver)
    try await sender.kill()
  }

  @Test(arguments: ["forget", "block"], ["send", "queue", "outbox"])
  func nothingMoreGoesToADeviceThatIsNoLongerTrusted(command: String, way: String) async throws {
    let film = try alice.home.write(way == "outbox" ? "Outbox/film" : "film", randomBytes: 20 << 20)
    let receiver = try await bob.serve(["receive"])
    if way == "queue" { try await alice.succeed(script: "ferry send film --queue --to bob") }
    let sender =
      way == "send" ? try startSlowly([film]) : try await alice.serve(["watch", "--limit", "300k"])
    try await receiver.waitForProgress(beyond: 0)
    try await alice.succeed(script: "ferry \(command) bob")
    #expect(try await sender.waitForEvent("cancelled")["reason"] == "the device is no longer trusted")
    try await receiver.waitForEvent("cancelled")
    try await waitUntilNothingIsStaged()
    #expect(bob.home.list("Inbox").isEmpty && FileManager.default.fileExists(atPath: film))
  }

  @Test func aQueuedSendEndsWhenItsDeviceIsForgottenWhileNothingRuns() async throws {
    try await alice.succeed(script: "echo x >note; ferry send note --queue --to bob; ferry forget bob")
    #expect(try await alice.run(["history", "--json"]).events.map { $0["outcome"] } == ["cancelled"])
    #expect(try await !alice.run(["status"]).output.contains("note"))
  }

  @Test func aDeviceUpdatesOnlyAFolderThatItOrItsFormerKeySent() async throws {
    let carol = try await TestDevice("carol", on: alice.host)
    try await bob.trust(carol)
    try await bob.succeed(script: "ferry device all --allow-update")
    let receiver = try await bob.serve(["receive"])
    try await carol.succeed(script: "mkdir app; echo carol >app/a; ferry send app --to \(bob.target)")
    let update = "mkdir -p app; echo alice >app/b; ferry send app --update --to \(bob.target)"
    let refusal = try await alice.script(update)
    #expect(refusal.status == 4 && refusal.errors.contains("only a folder that it sent"), "\(refusal)")
    #expect(try await bob.files(in: "Inbox") == ["app/a"])

    try await bob.succeed(script: "ferry trust alice --as carol --replace")
    try await alice.succeed(script: update)
    #expect(try await bob.files(in: "Inbox") == ["Replaced/app/a", "app/b"])
    try await receiver.kill()
  }

  @Test func theQuestionAndTheMessageSayWhatAnUpdateMovesAside() async throws {
    try await bob.succeed(script: "ferry device alice --allow-update")
    let receiver = try bob.start(["receive"])
    try await receiver.waitForText("Receiving")
    try await alice.succeed(
      script: """
        mkdir -p app/src; for name in same changed src/same src/gone; do echo $name >app/$name; done
        ferry send app --to \(bob.target); echo much longer >app/changed; rm app/src/gone; echo 1 >app/new
        """)
    try await bob.succeed(script: "ferry device alice --ask")
    let sender = try alice.start(["send", alice.home["app"], "--update", "--to", bob.target])
    try await receiver.waitForText("alice wants to update app")
    try await receiver.waitForText("an update that moves about 2 files aside")
    try await bob.succeed(script: "ferry accept")
    #expect(try await sender.finish().status == 0)
    try await receiver.waitForText("The update moved 2 old items to Replaced/app")
  }
}
