import FerryTestSupport
import Foundation
import Testing

/// What a person at a terminal sees and answers.
@Suite struct TerminalTests {
  static let terminal = TestProcess.Options(environment: ["NO_COLOR": "1"], terminalColumns: 80)
  let alice: TestDevice
  let bob: TestDevice
  let file: String

  init() async throws {
    let lan = try LAN()
    alice = try await TestDevice("alice", on: lan[1])
    bob = try await TestDevice("bob", on: lan[2])
    file = try alice.home.write("a.txt", "hello")
  }

  /// Returns the code that the pairing question showed.
  @discardableResult
  func answer(_ process: TestProcess, _ answer: String) async throws -> String {
    try await process.waitForText("Same code")
    try process.type(answer + "\n")
    return String(try #require((process.output + process.errors).firstMatch(of: /Code: (\d{6})/)).1)
  }

  @Test(arguments: [("a", 0, ""), ("decline", 4, ""), ("b", 4, "blocked")] as [(String, Int32, String)])
  func aStrangersOfferIsAcceptedDeclinedOrBlocked(answer: String, status: Int32, standing: String)
    async throws
  {
    let receiver = try bob.start(["receive"], options: Self.terminal)
    try await receiver.waitForText("Receiving as")
    // Typed before the question, so it must not answer it; nor does an empty line or nonsense.
    try receiver.type(status == 0 ? "d\n" : "a\n")
    let sender = try alice.start(["send", file, "--to", bob.target])
    try await receiver.waitForText("accept / decline / block?")
    try receiver.type("\nwhat\n\(answer)\n")
    #expect(try await sender.finish().status == status)
    #expect(bob.home.exists("Inbox/a.txt") == (status == 0))
    let known = try await bob.run(["peers", "--wait", "0", "--json"]).events
    #expect(known.compactMap { $0["standing"] }.joined() == standing)
  }

  @Test func theWholeListCanBeSeenFirstEvenWhenInputIsAPipe() async throws {
    for number in 10..<45 { try alice.home.write("dir/file\(number)", "x") }
    let receiver = try bob.host.start(
      ["bash", "-c", "true | \(bob.shellCommand) receive"], options: Self.terminal)
    let sender = try alice.start(["send", alice.home["dir"], "--to", bob.target])
    try await receiver.waitForText("block / list?")
    #expect(receiver.output.contains("and 28 more"))
    try receiver.type("l\nl\nd\n")
    #expect(try await sender.finish().status == 4)
    #expect((10..<45).filter { !receiver.output.contains("dir/file\($0)") } == [])
  }

  @Test func ctrlCAtAQuestionRestoresTheTerminal() async throws {
    let script = """
      trap : INT; before=$(stty -g); \(bob.shellCommand) receive; status=$?
      [[ $before == $(stty -g) ]] && echo "restored $status"
      """
    let receiver = try bob.host.start(["bash", "-c", script], options: Self.terminal)
    let sender = try alice.start(["send", file, "--to", bob.target])
    try await receiver.waitForText("block?")
    try receiver.type("\u{03}")
    try await receiver.waitForText("restored 130")
    #expect(try await sender.kill(SIGTERM).status == 130)
  }

  @Test func thePickerShowsADeviceThatAppearsAndSendsToIt() async throws {
    try await alice.trust(bob)
    let sender = try alice.start(["send", file], options: Self.terminal)
    try await sender.waitForText("Looking for devices")
    let receiver = try await bob.serve(["receive", "--accept", "all"])
    try await sender.waitForText("> 1  bob")
    try sender.type("\r")
    #expect(try await sender.waitForExit().status == 0)
    #expect(try await receiver.waitForEvent("received")["path"] == bob.home["Inbox/a.txt"])
  }

  @Test func pairingShowsOneCodeAndEndsInMutualTrust() async throws {
    let sides = try [alice, bob].map { try $0.start(["pair"], options: Self.terminal) }
    for side in sides { try await side.waitForText("> 1  unpaired") }
    try sides[0].type("\r")
    #expect(try await answer(sides[0], "y") == answer(sides[1], "yes"))
    for side in sides {
      #expect(try await side.waitForExit().status == 0)
      #expect(!side.output.contains("LocalSend"))
    }
    let receiver = try await bob.serve(["receive", "--accept", "trusted"])
    #expect(try await alice.run(["send", file, "--to", "bob"]).status == 0)
    try await receiver.waitForEvent("received")
  }

  @Test func oneNoMeansNoTrustOnEitherSide() async throws {
    let waiting = try bob.start(["pair"])
    let asking = try alice.start(["pair", "bob"], options: Self.terminal)
    try await waiting.waitForText("Same code")
    try await answer(asking, "y")
    try await answer(waiting, "n")
    for side in [waiting, asking] { #expect(try await side.waitForExit().status == 4) }
    for device in [alice, bob] { #expect(try await device.run(["peers", "--wait", "0"]).output == "") }
  }

  @Test func sendingToAnUnpairedDeviceOffersToPair() async throws {
    let receiver = try bob.start(["receive"], options: Self.terminal)
    #expect(try await alice.run(["send", file, "--to", "bob"]).status == 4)
    let sender = try alice.host.start(
      ["bash", "-c", "echo piped | \(alice.shellCommand) send - --as p.txt --to bob"], options: Self.terminal)
    #expect(try await answer(sender, "y") == answer(receiver, "y"))
    #expect(try await sender.waitForExit().status == 0)
    #expect(try bob.home.text("Inbox/p.txt") == "piped\n")
  }

  @Test func aRealTerminalKeepsOneBarThroughAResizeAndNoneAfterCtrlC() async throws {
    let receiver = try await bob.serve(["receive", "--accept", "all"])
    let long = try alice.home.write(
      String(repeating: "旅行🚢e\u{301}", count: 12) + ".mov", randomBytes: 30_000_000)
    try alice.home.write(
      "send.sh", "trap : INT; \(alice.shellCommand) send '\(long)' --to \(bob.target) --limit 200k; cat")
    let tmux = ["tmux", "-u", "-f", "/dev/null", "-S", alice.home["tmux"]]
    let server = try alice.host.start(tmux + ["-D"], options: .init(environment: ["LC_ALL": "C.UTF-8"]))
    func screen(when isReady: (String) -> Bool) async throws -> [Substring] {
      try await eventually("the screen") {
        let text = try await alice.host.run(tmux + ["capture-pane", "-p"]).output
        return isReady(text) ? text.split(separator: "\n") : nil
      }
    }
    try await waitUntil("tmux listens") { alice.home.exists("tmux") }
    _ = try await alice.host.run(
      tmux + ["new", "-d", "-x", "80", "-y", "24", "sh '\(alice.home["send.sh"])'"])
    #expect(try await screen { $0.contains("B/s") }.count == 1)
    _ = try await alice.host.run(tmux + ["resize-window", "-x", "40"])
    #expect(try await screen { $0.contains("%\n") && $0.contains("B/s") }.count == 2)
    _ = try await alice.host.run(tmux + ["send-keys", "C-c"])
    #expect(try await !screen { $0.contains("Stopped") }.contains { $0.contains("%") })
    withExtendedLifetime((server, receiver)) {}
  }
}
