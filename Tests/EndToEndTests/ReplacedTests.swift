import FerryTestSupport
import Foundation
import Testing

/// What an update leaves in place, and what becomes of the rest.
@Suite struct ReplacedTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws {
    (alice, bob) = try await TestDevice.trustingPair()
    try await succeed(on: bob, "ferry device alice --allow-update")
  }

  @discardableResult
  private func succeed(on device: TestDevice, _ commands: String) async throws -> TestProcess.Outcome {
    let outcome = try await device.script(commands)
    try #require(outcome.status == 0, "\(outcome)")
    return outcome
  }

  @Test(arguments: [
    ("git init -q app", "--gitignore"), ("true", "--gitignore"),
    ("rm app/.gitignore", "--exclude .env --exclude build/ --exclude '*.o' --exclude venv"),
  ])
  func whatTheSendersRulesExcludeStays(setup: String, rules: String) async throws {
    let service = try await bob.serve()
    let send = "ferry send app \(rules) --update --to bob"
    try await succeed(
      on: alice,
      """
      mkdir -p app/src app/old; echo alice >app/.env; echo 1 >app/src/main.c; echo gone >app/old/gone.c
      printf '.env\\nbuild/\\n*.o\\nvenv\\n' >app/.gitignore; ln -s /usr app/venv; \(setup); \(send)
      """)
    let excluded = [".env", "build/deep/out", "old/deep/:odd\t\"name\".o", "src/main.o", "venv/bin"]
    // A file is not what `build/` means.
    for path in excluded + ["notes", "old/deep/notes", "src/build"] {
      try bob.home.write("Inbox/app/\(path)", "bob")
    }

    try await succeed(on: alice, "rm -r app/old; echo 2 >app/src/main.c; \(send); \(send)")
    #expect(
      try await bob.files(in: "Inbox/app").filter { !$0.hasPrefix(".git") }
        == (excluded + ["src/main.c"]).sorted())
    #expect(try bob.home.text("Inbox/app/.env") == "bob" && bob.home.text("Inbox/app/src/main.c") == "2\n")
    #expect(
      try await bob.files(in: "Inbox/Replaced")
        == ["notes", "old/deep/notes", "old/gone.c", "src/build", "src/main.c"].map { "app/\($0)" })

    // Without the rules, they are no longer spared.
    try await succeed(on: alice, "ferry send app --update --to bob")
    #expect(try await differences(between: alice.home["app"], and: bob.home["Inbox/app"]) == "")
    withExtendedLifetime(service) {}
  }

  @Test func thousandsOfExcludedFilesStay() async throws {
    let service = try await bob.serve()
    let send = "ferry send app --gitignore --update --to bob"
    try await succeed(on: alice, "mkdir app; echo '*.o' >app/.gitignore; \(send)")
    try await succeed(on: bob, "cd Inbox/app; seq -f '%060g.o' 3000 | xargs touch; touch stray")
    try await succeed(on: alice, send)
    #expect(bob.home.list("Inbox/app").count == 3001 && bob.home.list("Inbox/Replaced/app") == ["stray"])
    withExtendedLifetime(service) {}
  }

  @Test(arguments: [false, true])
  func statusShowsItsSizeAndKeepReplacedClearsIt(isBySender: Bool) async throws {
    let replaced = isBySender ? "Inbox/alice/Replaced" : "Inbox/Replaced"
    func configure(keeping time: String) throws {
      try bob.home.write("config.json", #"{"by-sender": \#(isBySender), "keep-replaced": "\#(time)"}"#)
    }
    try configure(keeping: "30 days")
    var service = try await bob.serve()
    #expect(try await !bob.run(["status"]).output.contains("Replaced"))
    try await succeed(
      on: alice,
      "mkdir app; for n in 1 2 3 4; do echo version $n >app/file; ferry send app --update --to bob; done")
    try bob.home.write("\(replaced)/own", "0123456789")
    #expect(try await bob.run(["status"]).output.contains("\(bob.home[replaced]) holds 40 B in 4 files."))
    try await service.kill(SIGTERM)
    let sizes = try await bob.run(["status", "--json"]).events.first?.fields["replaced"] as? [[String: Any]]
    #expect(sizes?.map { $0["bytes"] as? Int } == [40])

    try bob.home.write("\(replaced)/app (1)/file", "edited")
    service = try await bob.serve()
    try configure(keeping: "0s")
    try await succeed(on: bob, "ferry reload")
    try await service.waitForEvent("notice") {
      $0["message"]?.contains("Removed 2 items from Replaced") == true
    }
    #expect(bob.home.list(replaced) == ["app (1)", "own"])
  }
}
