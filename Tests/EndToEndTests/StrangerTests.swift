import FerryTestSupport
import Foundation
import Testing

/// What an unpaired Ferry can do to a device that receives.
@Suite struct StrangerTests {
  let eve: TestDevice
  let bob: TestDevice

  init() async throws {
    let lan = try LAN()
    eve = try await TestDevice("eve", on: lan[1])
    bob = try await TestDevice("bob", on: lan[2])
  }

  private func questions(at receiver: TestProcess) -> Int {
    receiver.events.count { $0["state"] == "offered" }
  }

  @Test(arguments: ["rename", "skip", "replace"])
  func whatWasAcceptedIsAddedUnderFreeNames(conflict: String) async throws {
    try await bob.succeed(script: "git init -q --template= Inbox/app; echo mine >Inbox/notes")
    let before = try await bob.files(in: "Inbox")
    try await eve.succeed(
      script: "mkdir -p app/.git/hooks; echo hers | tee notes >app/.git/hooks/post-checkout; chmod -R +x app")
    let receiver = try await bob.serve(["receive", "--on-conflict", conflict])
    let sender = try eve.start(["send", eve.home["app"], eve.home["notes"], "--to", bob.target])
    try await receiver.waitForEvent("offer")
    try await bob.succeed(script: "ferry accept")
    #expect(try await sender.finish().status == 0)
    let added = ["app (1)/.git/hooks/post-checkout", "notes (1)"]
    #expect(try await bob.files(in: "Inbox") == (before + added).sorted())
    #expect(try bob.home.text("Inbox/notes") == "mine\n")
  }

  @Test func theListShowsTargetsAndWhatIsExecutableAndALauncherIsNot() async throws {
    try await eve.succeed(
      script:
        "mkdir d; cd d; echo x | tee x.desktop run >plain; chmod 755 x.desktop run; ln -s ../../.ssh keys")
    let receiver = try bob.start(["receive"], options: .init(terminalColumns: 120))
    try await receiver.waitForText("Receiving")
    let sender = try eve.start(["send", eve.home["d"], "--to", bob.target])
    try await receiver.waitForText("accept / decline")
    for shown in [receiver.output, try await bob.run(["accept", "--list"]).output] {
      #expect(shown.contains("d/keys -> ../../.ssh") && shown.contains("d/run  (executable)"), "\(shown)")
      #expect(shown.contains("d/plain") && !shown.contains("d/plain  (executable)"), "\(shown)")
    }
    let entries = try await bob.run(["accept", "--list", "--json"]).events
    #expect(entries.compactMap { $0["target"] } == ["../../.ssh"])
    #expect(
      entries.filter { $0.fields["executable"] as? Bool == true }.map { $0["path"] } == [
        "d/run", "d/x.desktop",
      ])
    try await bob.succeed(script: "ferry accept")
    #expect(try await sender.finish().status == 0)
    try await bob.succeed(
      script: "test -x Inbox/d/run; test -f Inbox/d/x.desktop; test ! -x Inbox/d/x.desktop")
  }

  @Test func theTerminalSaysThatALoneFileIsExecutable() async throws {
    try await eve.succeed(script: "echo x >run; chmod 755 run")
    let receiver = try bob.start(["receive"], options: .init(terminalColumns: 120))
    try await receiver.waitForText("Receiving")
    let sender = try eve.start(["send", eve.home["run"], "--to", bob.target])
    try await receiver.waitForText("accept / decline")
    #expect(receiver.output.contains("run  (executable)"))
    try await sender.kill()
  }

  @Test func twentyOffersAreOneQuestionAndOneDeclineAnswersThemAll() async throws {
    let receiver = try await bob.serve(["receive"])
    let senders = try (1...20).map {
      try eve.start(["send", "--text", "\($0)", "--to", bob.target, "--json"])
    }
    for sender in senders {
      try await sender.waitForEvent("waiting") {
        $0["reason"] == "waiting to be accepted" || $0["reason"]?.contains("too many offers") == true
      }
    }
    try await bob.succeed(script: "ferry decline")
    for sender in senders { #expect(try await sender.finish().status == 4) }
    #expect(questions(at: receiver) == 1)
    #expect(try await bob.run(["history", "--json"]).events.count == 1)

    try await bob.trust(eve)
    #expect(try await eve.run(["send", "--text", "paired now", "--to", bob.target]).status == 0)
  }

  @Test func allStrangersShareOneBudgetWhichATrustedDeviceDoesNotNeed() async throws {
    try await bob.succeed(script: "ferry trust \(eve.id) --as eve; ferry device eve --ask")
    let receiver = try await bob.serve(["receive"])
    var crowd: [(device: TestDevice, sender: TestProcess)] = []
    for number in 1...6 {
      let device = try await TestDevice("stranger\(number)", on: eve.host)
      crowd.append((device, try device.start(["send", "--text", "hi", "--to", bob.target, "--json"])))
      if number <= 5 { try await receiver.waitForEvent("offer", count: number) }
    }
    try await crowd[5].sender.waitForEvent("waiting") { $0["reason"]?.contains("too many offers") == true }
    #expect(questions(at: receiver) == 5)
    let sender = try eve.start(["send", "--text", "hi", "--to", bob.target])
    try await receiver.waitForEvent("offer") { $0["peer"] == "eve" }
    try await bob.succeed(script: "ferry accept --all")
    #expect(try await sender.finish().status == 0)
    try await receiver.waitForEvent("offer") { $0["peerId"] == crowd[5].device.id }
  }

  @Test func aPauseIsKeptFromAStrangerAndToldToATrustedDevice() async throws {
    let receiver = try await bob.serve(["receive"])
    try await bob.succeed(script: "ferry pause --all")
    let arguments = ["send", try eve.home.write("a", "a"), "--to", bob.target, "--json"]
    let stranger = try eve.start(arguments)
    try await stranger.waitForEvent("waiting") { $0["reason"]?.contains("not taking transfers") == true }
    #expect(try await !stranger.kill().output.contains("paused") && questions(at: receiver) == 0)
    try await bob.trust(eve)
    let friend = try eve.start(arguments)
    try await friend.waitForEvent("paused")
  }

  @Test func onlyATrustedDeviceLearnsWhatTheInboxHolds() async throws {
    try bob.home.write("Inbox/secret", "guess")
    let arguments = ["send", try eve.home.write("secret", "guess"), "--to", bob.target, "--json"]
    let receiver = try await bob.serve(["receive", "--accept", "all"])
    for identical in [0, 1] {
      let events = try await eve.run(arguments).events
      #expect(events.first { $0.name == "delivered" }?.number("identical") == identical)
      try await bob.trust(eve)
    }
    try await receiver.kill()
  }
}
