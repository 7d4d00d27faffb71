import FerryTestSupport
import Testing

/// A pattern or an ignore rule keeps back all that it seems to, and a scan copes with wide and deep sources.
@Suite struct LeavingOutTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  private func write(_ paths: String, in folder: String) throws {
    for path in paths.split(separator: " ") { try alice.home.write("\(folder)/\(path)", "12345") }
  }

  /// The files that a dry run lists, after `setUp` has run in the same shell.
  private func listed(_ arguments: String, after setUp: String = ":") async throws -> [String] {
    let outcome = try await alice.script("\(setUp); ferry send --dry-run --json \(arguments)")
    try #require(outcome.status == 0, "\(outcome)")
    return outcome.events.filter { $0["kind"] == "file" }.compactMap { $0["path"] }
  }

  @Test func aPathThatLeadsIntoWhatIsSentIsExcludedHoweverItIsSpelled() async throws {
    try write("app/private/key app/readme other/a", in: "x[1]")
    try await alice.script("ln -s 'x[1]/app' door; ln -s 'x[1]/app/private' short; ln -s 'x[1]/other' side")
    let patterns = [
      "$PWD/x[1]/app/private", "$PWD/x[1]/app/private/", "$PWD//x[1]/./app/private/.", "x[1]/app/private",
      "./x[1]/app/private", "x[1]/other/../app/private", "side/../app/private", "door/private", "./short",
      "$PWD/short/", "~/door/private", "\\$HOME/door/priv*", "$PWD/x*/app/**/key",
      "../${PWD##*/}/door/private",
    ]
    for pattern in patterns {
      for source in ["'x[1]/app'", "\"$PWD/door\" --as app"] {
        let files = try await listed("\(source) --exclude \"\(pattern)\"", after: "export HOME=$PWD")
        #expect(files == ["app/readme"], "\(source) without \(pattern)")
      }
    }
    #expect(try await listed(". --exclude ../app/private", after: "cd 'x[1]/app'") == ["app/readme"])
    #expect(try await listed("door --exclude './d*/private'") == ["door/readme"])
  }

  @Test func anItemThatIsNamedIsExcludedByItsPathOrByAFolderAroundIt() async throws {
    try write("private/key readme", in: "app")
    #expect(try await listed("app/* --exclude $PWD/app/private") == ["readme"])
    #expect(try await listed("app/private/key app/readme --exclude app/private") == ["readme"])
    #expect(try await listed("* --exclude /private", after: "cd app") == ["readme"])
  }

  @Test func anAnchoredPatternDoesNotExcludeTheTopFolderOfTheMachine() async throws {
    let top = try #require(alice.home.path.split(separator: "/").first)
    try write("\(top)/a sub/\(top)/b", in: "app")
    for pattern in ["/\(top)", "/\(top)/*", "/\(top)/**"] {
      #expect(try await listed("app --exclude '\(pattern)'") == ["app/sub/\(top)/b"])
    }
  }

  @Test func anExcludedLinkInsideTheFolderDoesNotTakeItsTargetAlong() async throws {
    try write("v3/a", in: "app")
    #expect(try await listed("app --exclude $PWD/app/now", after: "ln -s v3 app/now") == ["app/v3/a"])
  }

  @Test func aPathMatchesAtAnyDepthUnlessItIsAnchored() async throws {
    try write("config/secret.yml lib/config/secret.yml lib/node_modules/a app/.env .env", in: "w/app")
    let patterns = "--exclude 'node_modules/**' --exclude app/.env --exclude"
    #expect(try await listed("w/app --as new \(patterns) config/secret.yml") == [])
    #expect(try await listed("w/app \(patterns) /config/secret.yml") == ["app/lib/config/secret.yml"])
  }

  @Test func aQueuedSendAndTheOutboxExcludeAPathToo() async throws {
    try write("app/private/key app/readme drop/private/key drop/readme", in: "x")
    try alice.home.write("config.json", "{exclude: ['\(alice.home["Outbox/drop/private"])']}")
    try await alice.script(
      "mkdir y; cd y; ln -s ../x/app door; ferry send ../x/app --queue --exclude door/private --to bob")
    let services = [try await bob.serve(), try await alice.serve()]
    try await alice.script("mv x/drop Outbox/")
    try await services[1].waitForEvent("delivered", count: 2)
    #expect(try await bob.files(in: "Inbox") == ["app/readme", "drop/readme"])
  }

  @Test func aShareExcludesAPathToo() async throws {
    try write("private/key readme", in: "app")
    let share = try alice.start(["share", alice.home["app"], "--exclude", alice.home["app/private"]])
    try await share.waitForText("(5 B, leaving out 1 excluded item)")
  }

  @Test(arguments: ["send --to bob", "send --queue --to bob", "send --dry-run", "share"])
  func anUnquotedPatternIsRefusedWithAHint(command: String) async throws {
    try write("a.log b.log c", in: "p")
    let outcome = try await alice.script("cd p; ferry \(command) . --exclude *.log")
    #expect(outcome.status == 2, "\(outcome)")
    #expect(outcome.errors.contains("\"b.log\" is inside \".\"") && outcome.errors.contains("quote"))
  }

  @Test func aLinkIntoAnotherOperandIsAnItemOfItsOwn() async throws {
    try write("v3/a", in: "all")
    #expect(try await listed("all now", after: "ln -s all/v3 now") == ["all/v3/a", "now/a"])
    #expect(try await alice.script("ferry send all all/v3 --dry-run").status == 2)
  }

  @Test func aNameWithBracketsMatchesItselfAndTheDryRunListsWhatStays() async throws {
    try write("[OLD]/a D/b new/c", in: "p")
    let outcome = try await alice.script("ferry send p --dry-run --exclude '[OLD]'")
    #expect(outcome.errors == "Excluded p/D.\nExcluded p/[OLD].\n" && !outcome.output.contains("OLD"))
    let events = try await alice.script("ferry send p --dry-run --json --exclude '[OLD]'").events
    #expect(events.filter { $0.name == "excluded" }.map { $0["path"] } == ["p/D", "p/[OLD]"])
  }

  @Test func aNegationIsSaidNotToExist() async throws {
    try write("a.log", in: "p")
    #expect(
      try await alice.script("ferry send p --dry-run --exclude '!a.log'").errors.contains("no negation"))
  }

  @Test func aGitignoreCountsWithoutARepository() async throws {
    try write("p1/a p1/.env p2/.env p2/b p2/sub/.env p2/sub/c p2/sub/d p2/only/.env p3/.env", in: "ws")
    try await alice.script(
      "mkdir tmp; cd ws; git init -q p1; echo .env | tee p1/.gitignore >p2/.gitignore; echo d >p2/sub/.gitignore"
    )
    let options = "--gitignore --exclude '.git*'"
    #expect(
      try await listed("ws \(options)", after: "export TMPDIR=$PWD/tmp")
        == ["ws/p1/a", "ws/p2/b", "ws/p2/sub/c", "ws/p3/.env"])
    #expect(try await listed("ws/p2/sub ws/p2/.env \(options)") == ["sub/c"])
    #expect(alice.home.list("tmp") == [] && !alice.home.exists("ws/p2/.git"))
  }

  @Test(arguments: ["echo 'gitdir: /nowhere' >", "echo nonsense >", "mkdir "], [":", "git init -q ws"])
  func aGitFileThatPointsNowhereFailsNothingAndLeaksNothing(damage: String, around: String) async throws {
    try write("a lib/.env lib/b lib/sub/.env lib/sub/c", in: "ws")
    try await alice.script("\(around); echo .env >ws/lib/.gitignore; \(damage)ws/lib/.git")
    let options = "--gitignore --exclude '.git*'"
    #expect(try await listed("ws \(options)") == ["ws/a", "ws/lib/b", "ws/lib/sub/c"])
    #expect(try await listed("ws/lib \(options)") == ["lib/b", "lib/sub/c"])
    #expect(try await listed("ws/lib/sub ws/lib/.env \(options)") == ["sub/c"])
  }

  @Test func gitsVariablesChangeNothing() async throws {
    try write("a.o sub/b.o sub/c", in: "p")
    try await alice.script("git init -q p; echo '*.o' >p/.gitignore")
    let variables =
      ["LITERAL", "GLOB", "NOGLOB", "ICASE"].map { "GIT_\($0)_PATHSPECS=1" }
      + ["GIT_CEILING_DIRECTORIES=$PWD/p", "GIT_DIR=/nowhere", "GIT_OBJECT_DIRECTORY=/nowhere"]
    for variable in variables {
      #expect(try await listed("p/sub p/a.o --gitignore", after: "export \(variable)") == ["sub/c"])
    }
  }

  @Test func equalNamesAreNumberedInOrderAndARepeatedPathGoesOnce() async throws {
    try write("a/log b/log c/log", in: "p")
    try alice.home.write("log (1)", "x")
    #expect(try await listed("'log (1)' p/*/log p/b/log") == ["log", "log (1)", "log (2)", "log (3)"])
  }

  @Test func aSlipInTheConfigurationStopsASendButNotStatus() async throws {
    let service = try await alice.serve()
    try write("a", in: "p")
    try alice.home.write("config.json", "{exclude: ['a' 'b']}")
    let status = try await alice.run(["status", "--json"])
    #expect(status.status == 0 && status.events.last?.fields["running"] as? Bool == true, "\(status)")
    #expect(try await alice.run(["status"]).errors.contains("warning: \(alice.home["config.json"]), line 1"))
    #expect(try await alice.script("ferry send p --dry-run").status == 2)
    withExtendedLifetime(service) {}
  }

  private func writeDeepFolder() throws {
    for depth in [3, 100, 101, 240] {
      try write("a z", in: "deep" + String(repeating: "/d", count: depth))
    }
  }

  @Test func aLooseFileThatIsExcludedByItsPathIsNotQueued() async throws {
    let services = [
      try await bob.serve(), try await alice.serve(["watch", "--exclude", alice.home["Outbox/key"]]),
    ]
    for name in ["key", "note"] { try alice.home.write("Outbox/\(name)", "x") }
    try await alice.waitUntilSent("note")
    #expect(try await alice.succeed("status").output.contains("exclude"))
    #expect(bob.home.list("Inbox") == ["note"])
    withExtendedLifetime(services) {}
  }

  @Test(arguments: [false, true])
  func aDeepFolderLeavesTheOutboxWithFewDescriptors(isOnAnotherDisk: Bool) async throws {
    let disk = try Scratch(capacity: isOnAnotherDisk ? 4 << 20 : nil)
    try writeDeepFolder()
    let receiver = try await bob.serve()
    let sender = try alice.host.start([
      "bash", "-c", "ulimit -n 256; exec \(alice.shellCommand) --json run --sent \(disk["Sent"])",
    ])
    try await sender.waitForEvent("ready")
    try await alice.script("mv deep Outbox/")
    try await waitUntil("it has left") { !alice.home.exists("Outbox/deep") && disk.exists("Sent/deep") }
    try await receiver.waitForEvent("received")
    #expect(try await differences(between: disk["Sent/deep"], and: bob.home["Inbox/deep"]) == "")
    #expect(!sender.events.contains { ["failed", "warning"].contains($0.name) })
  }

  @Test func aDeepFolderGoesWithFewDescriptors() async throws {
    try writeDeepFolder()
    let receiver = try bob.host.start(["bash", "-c", "ulimit -n 128; exec \(bob.shellCommand) --json run"])
    try await receiver.waitForEvent("ready")
    let outcome = try await alice.script("ulimit -n 128; ferry send deep --to bob")
    #expect(outcome.status == 0, "\(outcome)")
    try await receiver.waitForEvent("received")
    #expect(try await differences(between: alice.home["deep"], and: bob.home["Inbox/deep"]) == "")
  }
}
