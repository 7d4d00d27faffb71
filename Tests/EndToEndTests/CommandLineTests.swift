import FerryTestSupport
import Foundation
import Testing

@Suite struct CommandLineTests {
  func lone() async throws -> TestDevice { try await TestDevice("alice", on: LAN(hosts: 1)[1]) }

  @Test func badInputGetsItsMessageAndExitStatus() async throws {
    let alice = try await lone()
    let stranger = try await TestDevice("stranger", on: alice.host)
    let file = try alice.home.write("a.txt", "a")
    let broken = try alice.home.write("broken.json", "{\n\"port\": \"many\"}")
    let cases: [([String], Int32, String)] = [
      (["sned", file], 2, "Did you mean `ferry send`?"), (["receive", "--onec"], 2, "Did you mean --once?"),
      (["receive", "--port", "99999"], 2, "--port: \"99999\" is not a port"),
      (["receive", "--accept", "some"], 2, "one of ask, trusted, all"),
      (["receive", "--inbox", file], 1, "a.txt"),
      (["receive", "--once", "--interface", "nope0"], 2, "nope0"),
      (["id", "--config", broken], 2, "broken.json, line 2, \"port\""),
      (["id", "--config", alice.home["none.json"]], 2, "does not exist"),
      (["id", "--config", alice.home.path], 2, "is a directory"), (["id", "--name", ""], 2, "1 to 63 bytes"),
      (["id", "--home", file], 1, "a.txt"), (["send"], 2, "name a file or folder"),
      (["send", file], 2, "--to PEER"),
      (["send", alice.home["missing"], "--to", stranger.target], 1, "missing"),
      (["send", file, "-", "--to", "bob"], 2, "standard input"),
      (["send", file, file, "--as", "b", "--to", "bob"], 2, "--as names exactly one"),
      (["send", file, "--to", "bob", "--limit", "fast"], 2, "is not a rate"),
      (["send", file, "--to", "nobody", "--timeout", "0.5"], 3, "nobody"),
      (["send", file, "--to", stranger.target, "--timeout", "0.5"], 3, alice.host.address),
      (["trust", stranger.id], 2, "--as NAME"), (["trust", "abc", "--as", "x"], 2, "not a device ID"),
      (["trust", alice.id, "--as", "me"], 2, "own ID"), (["forget", "nobody"], 3, "no known device"),
      (["peers", "--wait", "-1"], 2, "--wait"), (["history", "--last", "0"], 2, "--last"),
      (["visibility", "maybe"], 2, "on or off"), (["visibility", "on", "--for", "10"], 2, "with its unit"),
      (["cancel", "x", "--all"], 2, "not both"), (["completions", "csh"], 2, "bash, zsh and fish"),
      (["chat", "--to", "localsend:phone"], 2, "cannot chat"),
      (["chat", "--to", "nobody", "--timeout", "0.5"], 3, "no chat"),
    ]
    for (arguments, status, message) in cases {
      let outcome = try await alice.run(arguments)
      #expect(outcome.status == status && outcome.errors.contains(message), "\(arguments): \(outcome)")
      #expect(outcome.output == "")
    }
  }

  @Test func aScriptGetsEvenAUsageErrorAsAnEvent() async throws {
    let outcome = try await lone().run(["send", "--bogus", "--json"])
    #expect(outcome.events.map(\.name) == ["failed"])
    #expect(outcome.events.first?["reason"]?.contains("--bogus") == true)
  }

  @Test func theBareCommandNamesTheNextStep() async throws {
    let alice = try await lone()
    #expect(try await alice.run(["--home", alice.home["fresh"]]).output.contains("ferry pair"))
    #expect(!alice.home.exists("fresh"))
    try await alice.trust(TestDevice("bob", on: alice.host))
    #expect(try await alice.run([]).output.contains("Paired with bob. Next:\n  ferry run"))
    #expect(try await alice.run(["--version"]).output == "ferry 0.3.0\n")
    #expect(try await alice.run(["forget", "bbo"]).errors.contains("Did you mean \"bob\"?"))
  }

  @Test func aClosedPipeEndsItSilentlyAndAFullDiskLoudly() async throws {
    let alice = try await lone()
    let script = """
      exec 3> >(true); wait $!
      \(alice.shellCommand) --help >&3 || echo "help $?"
      \(alice.shellCommand) receive --json >&3 || echo "receive $?"
      \(alice.shellCommand) id 2>&1 >/dev/full || echo "full $?"
      """
    let outcome = try await alice.host.run(["bash", "-c", script])
    #expect(outcome.errors == "")
    #expect(
      outcome.output
        == "help 141\nreceive 141\nferry: cannot write to standard output: no space left on device.\nfull 1\n"
    )
  }

  @Test(arguments: [(SIGTERM, 0), (SIGINT, 130)] as [(Int32, Int32)])
  func aServiceStopsOnASignal(signal: Int32, status: Int32) async throws {
    let alice = try await lone()
    let outcome = try await alice.serve().kill(signal)
    #expect(outcome.status == status && outcome.errors == "", "\(outcome)")
  }

  @Test func aFolderGoesThroughATarPipe() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try alice.home.write("dir/sub/big", randomBytes: 3_000_000)
    let receiver = try bob.host.start([
      "bash", "-o", "pipefail", "-c",
      "\(bob.shellCommand) receive --stdout --once | tar x -C '\(bob.home.path)'",
    ])
    try await alice.host.shell("tar c -C '\(alice.home.path)' dir | \(alice.shellCommand) send - --to bob")
    #expect(try await receiver.waitForExit().status == 0)
    #expect(try await differences(between: alice.home["dir"], and: bob.home["dir"]) == "")
    #expect(bob.home.list("Inbox") == [])
  }

  @Test func aStreamWhoseReaderLeavesEndsSilentlyAndIsNotCalledDelivered() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let receiver = try bob.host.start([
      "bash", "-o", "pipefail", "-c", "\(bob.shellCommand) receive --stdout --quiet | head -c 2",
    ])
    let sent = try await alice.host.run([
      "bash", "-c", "yes | \(alice.shellCommand) send - --to \(bob.target)",
    ])
    #expect(sent.status == 1, "\(sent)")
    let received = try await receiver.waitForExit()
    #expect(received.status == 141 && received.output == "y\n" && received.errors == "", "\(received)")
  }

  @Test func aNameIsFoundWithoutAnyIPv4Address() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hasIPv4: false)
    let receiver = try bob.start(["receive", "--once", "--quiet"])
    let sent = try await alice.run([
      "send", alice.home.write("a.txt", "over IPv6"), "--to", "BOB", "--as", "b.txt",
    ])
    #expect(sent.status == 0 && sent.errors.contains("Sent b.txt to bob"), "\(sent)")
    let received = try await receiver.waitForExit()
    #expect(received.output == bob.home["Inbox/b.txt"] + "\n" && received.errors == "", "\(received)")
    #expect(try bob.home.text("Inbox/b.txt") == "over IPv6")
  }

  @Test func aTextReachesSeveralDevicesAndAPipeGetsItAsSent() async throws {
    let (alice, bob) = try await TestDevice.trustingPair(hosts: 3)
    let carol = try await TestDevice("carol", on: alice.lan[3])
    let receivers = try [bob, carol].map { try $0.start(["receive", "--once", "--accept", "all"]) }
    let sent = try await alice.run([
      "send", "--text", "one\ttwo\nthree", "--to", bob.target, "--to", carol.target,
    ])
    #expect(sent.status == 0, "\(sent)")
    for receiver in receivers { #expect(try await receiver.waitForExit().output == "one\ttwo\nthree\n") }
  }

  @Test func controlsInNamesAreEscapedWhereverShownAndTheBytesArrive() async throws {
    let lan = try LAN()
    let eve = try await TestDevice("e\u{1B}[31mve\u{202E}", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let receiver = try bob.start(["receive", "--accept", "all", "--verbose"])
    let name = #"$'日本\e[2J\n\xff.txt'"#
    let sent = try await eve.host.shell(
      "cd '\(eve.home.path)'; echo hi >\(name); LC_ALL=C \(eve.shellCommand) send \(name) --to \(bob.target) 2>&1"
    )
    try await receiver.waitForText("Received")
    try await bob.host.shell("cmp '\(bob.home.path)'/Inbox/\(name) '\(eve.home.path)'/\(name)")
    let history = try await [bob.run(["history"]).output, bob.run(["history", "--json"]).output]
    for shown in [sent, receiver.errors] + history {
      #expect(
        shown.contains("日本")
          && !shown.unicodeScalars.contains { "\u{1B}\u{202E}\u{FFFD}".unicodeScalars.contains($0) })
    }
    #expect(receiver.errors.contains(#"日本\x1b[2J\n\xff.txt from unpaired "e\x1b[31mve\u{202e}""#))
  }

  @Test func aWaitingOfferCanBeListedAndAcceptedFromAnotherCommand() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    #expect(try await bob.run(["forget", "alice"]).status == 0)
    try alice.home.write("dir/hidden.sh", "x")
    let receiver = try bob.start(["receive"])
    let sender = try alice.start(["send", alice.home["dir"], "--to", bob.target])
    try await receiver.waitForText("Answer with `ferry accept")
    #expect(try await bob.run(["status"]).output.contains("wants to send dir"))
    #expect(try await bob.run(["accept", "--list"]).output.contains("1 B  dir/hidden.sh"))
    #expect(bob.home.list("Inbox") == [])
    #expect(try await bob.run(["accept"]).errors == "Accepted dir.\n")
    #expect(try await sender.finish().status == 0)
  }

  @Test func everyShellCompletesCommandsOptionsAndPeerNames() async throws {
    let alice = try await lone()
    try await alice.trust(TestDevice("Bob's pc", on: alice.host))
    let folder = (ferryExecutable as NSString).deletingLastPathComponent
    let environment = [
      "PATH": folder + ":/usr/bin:/bin", "FERRY_HOME": alice.home.path, "HOME": alice.home.path,
      "TERM": "dumb",
    ]
    let shells = [
      (["bash", "--norc"], "source <(ferry completions bash)"),
      (["zsh", "-f"], "autoload compinit; compinit -u -D; source <(ferry completions zsh)"),
    ]
    for (shell, setUp) in shells {
      let terminal = try alice.host.start(
        shell, options: .init(environment: environment, terminalColumns: 200))
      try terminal.type("\(setUp); show() { printf '<%s>' \"$@\"; }; echo loaded $((1+1))\n")
      try await terminal.waitForText("loaded 2")
      try terminal.type("ferry sen\t--comp\tz\t--to=B\t\u{01}show \n")
      try await terminal.waitForText("<ferry><send><--compress><zstd><--to=Bob's pc>")
    }
    let script = "ferry completions fish | source; complete -C 'ferry sen'; complete -C 'ferry send --to B'"
    let fish = try await alice.host.run(
      ["fish", "-N", "-c", script], options: .init(environment: environment))
    #expect(fish.output.hasPrefix("send\t") && fish.output.hasSuffix("\nBob's pc\ttrusted\n"), "\(fish)")
  }
}
