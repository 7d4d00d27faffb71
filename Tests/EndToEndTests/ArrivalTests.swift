import FerryTestSupport
import Foundation
import Testing

/// What the hook, the history and the messages say of an arrival.
@Suite struct ArrivalTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  @discardableResult
  private func succeed(on device: TestDevice, _ commands: String) async throws -> TestProcess.Outcome {
    let outcome = try await device.script(commands)
    try #require(outcome.status == 0, "\(outcome)")
    return outcome
  }

  private func lines(_ file: String) -> [String] {
    ((try? bob.home.text(file)) ?? "").split(separator: "\n").map(String.init).sorted()
  }

  private func hookStates() async throws -> [String] {
    let hooks = try await bob.run(["status", "--json"]).events.first?.fields["hooks"] as? [[String: Any]]
    return try #require(hooks).compactMap { $0["state"] as? String }
  }

  @Test(arguments: [SIGTERM, SIGKILL])
  func hooksThatWaitAreShownAndRunOnceAfterARestart(signal: Int32) async throws {
    // Those that outlive the service must let go of its standard error.
    let hook = """
      exec >/dev/null 2>&1; cd '\(bob.home.path)'; basename "$(tr -d '\\0' <"$FERRY_FILES")" >>ran
      while [ -e hold ] && [ -e "$FERRY_PATH" ]; do sleep 0.05; done
      """
    try bob.home.write("hold", "")
    var service = try await bob.serve(["receive", "--on-receive", hook])
    try await succeed(
      on: alice, "for n in 1 2 3 4 5 6; do echo $n >f$n; ferry send f$n --to \(bob.target); done")
    try await waitUntil("four hooks") { lines("ran").count == 4 }
    #expect(try await hookStates() == ["running", "running", "running", "running", "waiting", "waiting"])
    let status = try await bob.run(["status"]).output
    #expect(status.contains("Running on-receive:\n  f1 from alice, for 0:"), "\(status)")
    #expect(status.contains("Waiting for on-receive:\n  f5 from alice\n  f6 from alice"), "\(status)")

    // A second receiver leaves the first one's jobs alone.
    let other = try await bob.serve([
      "receive", "--port", "0", "--on-receive", "echo x >>'\(bob.home["stolen"])'",
    ])
    try await other.kill(SIGTERM)
    service.signal(signal)
    try await service.waitForExit()
    #expect(try await hookStates() == ["waiting", "waiting"])

    try await succeed(on: bob, "rm hold")
    service = try await bob.serve(["receive", "--on-receive", hook])
    try await waitUntil("the other hooks") { try await hookStates().isEmpty }
    #expect(lines("ran") == ["f1", "f2", "f3", "f4", "f5", "f6"] && !bob.home.exists("stolen"))
    try await service.waitForEvent("warning") { $0["message"]?.contains("f4\". It is not run again") == true }
    try await bob.waitUntilAServiceRemovesTheHooksLists()
  }

  @Test func aHookThatFailsIsAWarning() async throws {
    let service = try await bob.serve(["receive", "--once", "--on-receive", "exit 7"])
    try await succeed(on: alice, "echo >a; ferry send a --to \(bob.target)")
    let warnings = try await service.waitForExit().events.filter { $0.name == "warning" }
    #expect(warnings.map { $0["message"]?.hasSuffix("/a\" failed with status 7") } == [true])
  }

  @Test func theHookReadsWhichFilesArrived() async throws {
    for path in ["photos/old.jpg", "photos/2024/same.jpg", "photos/clash.jpg"] {
      try alice.home.write(path, "alice's")
      try bob.home.write("Inbox/\(path)", path.contains("clash") ? "bob's" : "alice's")
    }
    for path in ["photos/2024/new\nline.jpg", "photos/trip/a.jpg", "note"] {
      try alice.home.write(path, "new")
    }
    let hook = "cp \"$FERRY_FILES\" '\(bob.home.path)'/list-$(basename \"$FERRY_PATH\")"
    let service = try await bob.serve(["receive", "--once", "--on-receive", hook])
    try await succeed(on: alice, "ferry send photos note --to \(bob.target)")
    _ = try await service.waitForExit()
    let arrived = ["2024/new\nline.jpg", "clash (1).jpg", "trip/a.jpg"]
    #expect(try bob.home.text("list-photos") == arrived.map { bob.home["Inbox/photos/\($0)\0"] }.joined())
    #expect(try bob.home.text("list-note") == bob.home["Inbox/note\0"])
  }

  @Test func aTextIsTitledByItsFirstWords() async throws {
    let service = try bob.start(["receive", "--once"])
    let text = "  Meet me at\nthe harbour before the last ferry leaves tonight"
    let title = "Meet me at the harbour before the last..."
    #expect(try await alice.run(["send", "--text", text, "--to", bob.target]).status == 0)
    #expect(try await service.waitForExit().errors.contains("Received \"\(title)\" from alice"))
    for device in [alice, bob] {
      let history = try await device.run(["history", "harbour"]).output
      #expect(history.contains("\"\(title)\"") && !history.contains("message.txt"), "\(history)")
      #expect(try await device.run(["history", "--json"]).events.map { $0["title"] } == [title])
    }
  }

  @Test func bothHistoriesHaveEachFilesSourceAndFinalName() async throws {
    let service = try await bob.serve()
    for path in ["a/x.log", "b/x.log", "docs/sub/Plan.txt", "docs/other"] { try alice.home.write(path, path) }
    try bob.home.write("Inbox/docs/sub/Plan.txt", "bob's")
    try await succeed(on: alice, "ferry send a/x.log b/x.log --to bob; ferry send docs --to bob")
    func found(_ name: String, on device: TestDevice) async throws -> [String] {
      try await device.run(["history", name]).output.split(separator: "\n").filter { $0.contains(" -> ") }.map
      {
        String($0.dropFirst(2)).replacingOccurrences(of: device.home.path, with: "~")
      }
    }
    #expect(try await found(".log", on: alice).sorted() == ["~/a/x.log -> x.log", "~/b/x.log -> x (1).log"])
    #expect(try await found("x (1)", on: bob) == ["x (1).log -> ~/Inbox/x (1).log"])
    #expect(try await found("plan", on: alice) == ["~/docs/sub/Plan.txt -> docs/sub/Plan (1).txt"])
    #expect(try await found("Plan (1)", on: bob) == ["docs/sub/Plan.txt -> ~/Inbox/docs/sub/Plan (1).txt"])

    let record = try #require(try await bob.run(["history", "other", "--json"]).events.first)
    let matches = record.fields["matches"] as? [[String: Any]]
    #expect(matches?.map { $0["path"] as? String } == [bob.home["Inbox/docs/other"]])
    #expect(try await found(record["transfer"] ?? "", on: alice).count == 2)
    #expect(
      try await bob.run(["history", "absent"]).errors == "Nothing in the history matches \"absent\".\n")
    withExtendedLifetime(service) {}
  }

  @Test func filesAreCountedAsFiles() async throws {
    let service = try await bob.serve()
    for folder in ["one", "two"] {
      for number in 1...9 { try alice.home.write("\(folder)/sub/\(number)", "file \(number)") }
      for number in 1...6 { try bob.home.write("Inbox/\(folder)/sub/\(number)", "file \(number)") }
      try alice.home.write("\(folder)/.env", "secret")
    }
    let words = try await succeed(on: alice, "ferry send one --exclude .env --to bob").errors
    #expect(words.contains("Sent one to bob (54 B: 3 files sent, 6 already there, 1 left out)."), "\(words)")

    try alice.home.write("two/build/out", "x")
    let events = try await succeed(on: alice, "ferry send two --exclude .env --exclude build --to bob --json")
      .events
    let keys = ["entries", "files", "sent", "identical", "leftOut", "foldersLeftOut"]
    let delivered = try #require(events.first { $0.name == "delivered" })
    #expect(keys.map(delivered.number) == [11, 9, 3, 6, 1, 1])
    let received = try await service.waitForEvent("received") { $0["name"] == "two" }
    #expect(keys.map(received.number) == [11, 9, 3, 6, 0, 0])
  }
}
