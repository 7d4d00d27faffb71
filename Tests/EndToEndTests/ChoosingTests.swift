import FerryTestSupport
import Foundation
import Testing

/// What `send` and the outbox leave out, and where a text comes from.
@Suite struct ChoosingTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  private func write(_ paths: String, in folder: String) throws {
    for path in paths.split(separator: " ") { try alice.home.write("\(folder)/\(path)", "12345") }
  }

  private func listed(_ arguments: String) async throws -> [String] {
    let outcome = try await alice.script("ferry send --dry-run --json \(arguments)")
    try #require(outcome.status == 0, "\(outcome)")
    return outcome.events.filter { $0["kind"] == "file" }.compactMap { $0["path"] }
  }

  @Test func excludedEntriesStayBehindAndAreNoFailure() async throws {
    let service = try await bob.serve()
    try write("a.c a.o src/b.o src/out/x out/y", in: "p")
    let outcome = try await alice.script("ferry send p --to bob --exclude '*.o' --exclude src/out")
    #expect(outcome.status == 0, "\(outcome)")
    try await service.waitForEvent("received")
    #expect(try await bob.files(in: "Inbox") == ["p/a.c", "p/out/y"])
  }

  @Test func aDryRunCountsWhatWouldGoAndMakesNoHome() async throws {
    try write("a b.o sub/c", in: "p")
    let outcome = try await alice.script("ferry send p --dry-run --exclude '*.o' --to nobody --home fresh")
    #expect(outcome.status == 0 && outcome.output.contains("5 B  p/sub/c\n"), "\(outcome)")
    #expect(outcome.output.hasSuffix("Would send 2 files (10 B), leaving out 1 excluded item.\n"))
    #expect(!alice.home.exists("fresh"))
  }

  @Test func theSettingAppliesToNamedItemsTooAndAFlagAddsToIt() async throws {
    try write("a.log b", in: "p")
    try alice.home.write("config.json", #"{"exclude": ["*.log"]}"#)
    #expect(try await listed("p/*") == ["b"])
    #expect(try await listed("p --exclude ''") == ["p/a.log", "p/b"])
    try write("c.o", in: "p")
    #expect(try await listed("p --exclude '*.o'") == ["p/b"])
    #expect(try await listed("p --exclude '' --exclude '*.o'") == ["p/a.log", "p/b"])
    #expect(try await alice.script("ferry send p/* --dry-run").errors.contains("left out a.log, as excluded"))
    let outcome = try await alice.script("ferry send p/a.log --to bob")
    #expect(outcome.status == 2 && outcome.errors.contains("matches an exclude pattern"), "\(outcome)")
  }

  @Test func aPathMayStartWithTheFoldersOwnNameUnlessAnAnchorMakesThatAmbiguous() async throws {
    try write("p/a p/b q/a q/q/a", in: "d")
    #expect(try await listed("d/p d/q --exclude p/a --exclude q/a") == ["p/b"])
    #expect(try await listed("d/p d/q --exclude /p/a --exclude /q/a") == ["p/b", "q/a"])
  }

  @Test(arguments: ["'*.o,*.log'", "'*.{o,log}'", "'*.o *.log'", "'~bob/p/a.o'"])
  func aPatternThatWillMissIsDoubted(pattern: String) async throws {
    try write("a.o", in: "p")
    #expect(
      try await alice.script("ferry send p --dry-run --exclude \(pattern)").errors.contains("is read as"))
    #expect(try await alice.script("ferry send p --dry-run --exclude 'My Files' --exclude /b").errors.isEmpty)
  }

  @Test func aWorktreeIsSaidToGoWithoutItsHistory() async throws {
    try write(".git a", in: "p")
    #expect(try await alice.script("ferry send p --dry-run").errors.contains("without their history"))
  }

  @Test func gitDecidesWhatIsIgnored() async throws {
    try write("a.c a.o keep.o tracked.o private build/x sub/b.o sub/c lib/lib.o lib/secret", in: "p")
    let setUp = try await alice.script(
      """
      cd p; git init -q; git init -q lib; printf '*.o\\n!keep.o\\nbuild/\\n' >.gitignore
      echo private >>.git/info/exclude; echo secret >>lib/.git/info/exclude; git add -f tracked.o
      """)
    try #require(setUp.status == 0, "\(setUp)")
    #expect(
      try await listed("p --gitignore --exclude .git")
        == [".gitignore", "a.c", "keep.o", "lib/lib.o", "sub/c", "tracked.o"].map { "p/\($0)" })
    #expect(try await listed("p/sub p/build p/a.o --gitignore") == ["sub/c"])
    try write("x", in: "plain")
    let outcome = try await alice.script("ferry send plain --gitignore --dry-run")
    #expect(outcome.status == 2 && outcome.errors.contains("no repository"), "\(outcome)")
  }

  @Test(arguments: [true, false])
  func anExcludedFileGoesToSentWithItsFolder(isOnAnotherDisk: Bool) async throws {
    let disk = try Scratch(capacity: isOnAnotherDisk ? 1 << 20 : nil)
    let services = [
      try await bob.serve(), try await alice.serve(["watch", "--exclude", "*.o", "--sent", disk["Sent"]]),
    ]
    try write("p/a.c p/a.o loose.o", in: "drop")
    try await alice.script("mv drop/* Outbox/")
    try await waitUntil("the folder has left") { alice.home.list("Outbox") == ["@bob", "loose.o"] }
    #expect(disk.list("Sent/p") == ["a.c", "a.o"])
    #expect(try await bob.files(in: "Inbox") == ["p/a.c"])
    #expect(!services[1].events.contains { ["skipped", "failed", "warning"].contains($0.name) })
  }

  @Test func aQueuedSendKeepsItsExcludes() async throws {
    try write("a.c a.o", in: "p")
    try write("b.o", in: "q")
    try await alice.script("ferry send p q/b.o --queue --exclude '*.o' --to bob")
    let services = [try await bob.serve(), try await alice.serve()]
    try await services[1].waitForEvent("delivered")
    #expect(try await bob.files(in: "Inbox") == ["p/a.c"])
  }

  @Test func aLinkDroppedInTheOutboxGoesWithAWarning() async throws {
    let services = [try await bob.serve(), try await alice.serve()]
    try await alice.script("echo x >film; ln -s $PWD/film Outbox/film")
    try await services[1].waitForEvent("warning") { $0["message"]?.contains("send --queue") == true }
    try await services[1].waitForEvent("delivered")
    #expect(
      try FileManager.default.destinationOfSymbolicLink(atPath: bob.home["Inbox/film"]).hasSuffix("/film"))
  }

  @Test func aTextComesFromAFileOrStandardInputAsItIs() async throws {
    let service = try await bob.serve()
    let outcome = try await alice.script(
      """
      printf 'caf\\xc3\\xa9\\r\\n\\n' >plain; printf '\\xef\\xbb\\xbfmarked' >marked; printf '\\xff\\xfeh\\0i\\0' >wide
      for file in plain marked wide; do ferry send --text-from $file --to bob; done
      echo piped | ferry send --text-from - --to bob
      """)
    #expect(outcome.status == 0, "\(outcome)")
    try await service.waitForEvent("received", count: 4)
    #expect(service.events.compactMap { $0["text"] } == ["café\r\n\n", "marked", "hi", "piped\n"])
  }

  @Test(arguments: [
    ("printf 'caf\\xe9' | ferry send --text-from -", "not UTF-8"),
    ("yes | ferry send --text-from -", "1 MiB"),
    ("ferry send --text-from missing", "no such file"), ("ferry send - --text-from -", "only once"),
    ("ferry send --text a --text-from b", "not both"),
  ])
  func aTextThatCannotGoIsRefusedWithTheCause(command: String, cause: String) async throws {
    let outcome = try await alice.script("\(command) --to bob")
    #expect(outcome.status != 0 && outcome.errors.contains(cause), "\(outcome)")
  }
}
