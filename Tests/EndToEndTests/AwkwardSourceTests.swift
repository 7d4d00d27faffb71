import FerryTestSupport
import Foundation
import Testing

/// Sources and readers that are not what an ideal file or terminal would be.
@Suite struct AwkwardSourceTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  private func shell(_ script: String) async throws -> TestProcess.Outcome {
    try await alice.host.run([
      "bash", "-c",
      "cd '\(alice.home.path)'; ferry() { \(alice.shellCommand) \"$@\" --to \(bob.target); }; \(script)",
    ])
  }

  @Test(arguments: ["/proc/cpuinfo", "/sys/kernel/mm/transparent_hugepage/enabled"])
  func aFileWithoutATrueSizeIsRefusedWithTheReason(path: String) async throws {
    let service = try await bob.serve()
    let outcome = try await shell("ferry send \(path)")
    #expect(outcome.status == 1 && outcome.errors.contains("no true size"), "\(outcome)")
    #expect(bob.home.list("Inbox").isEmpty && !service.events.contains { $0.name == "offer" })
  }

  @Test func pipesAndFileURLsAreSent() async throws {
    let service = try await bob.serve()
    try alice.home.write("a b.txt", "url")
    let outcome = try await shell(
      "ferry send <(echo hi) --as one && echo ho | ferry send /dev/stdin && ferry send \"file://$PWD/a%20b.txt\""
    )
    #expect(outcome.status == 0, "\(outcome)")
    try await service.waitForEvent("received", count: 3)
    let texts = try ["one", "stdin", "a b.txt"].map {
      try String(contentsOfFile: bob.home["Inbox/\($0)"], encoding: .utf8)
    }
    #expect(texts == ["hi\n", "ho\n", "url"])
  }

  @Test func theCurrentFolderGoesByItsName() async throws {
    let service = try await bob.serve()
    try alice.home.write("Trip/a", "x")
    let outcome = try await shell("cd Trip; ferry send .")
    #expect(outcome.errors.contains("Sent Trip to bob"), "\(outcome)")
    #expect(try await service.waitForEvent("received")["name"] == "Trip")
  }

  // On a busy machine the writer can stand still for a whole attempt, and then the log rightly arrives.
  // `ChangingSourceTests` checks the rule for leaving it out, with no dependence on timing.
  @Test func aGrowingLogIsNamedOrArrivesWholeAndTheRestArrives() async throws {
    let service = try await bob.serve()
    try alice.home.write("work/a.txt", "a")
    try alice.home.write("work/z.txt", "z")
    let outcome = try await shell(
      """
      head -c 600k /dev/urandom >work/m.log
      (while echo line >>work/m.log; do sleep 0.01; done) & trap 'kill $!' EXIT
      ferry send work --limit 1M
      """)
    try #require([0, 5].contains(outcome.status), "\(outcome)")
    try await service.waitForEvent("received")
    if outcome.status == 5 {
      #expect(outcome.errors.contains("skipped work/m.log"), "\(outcome)")
      #expect(bob.home.list("Inbox/work") == ["a.txt", "z.txt"])
    } else {
      let log = try bob.home.read("Inbox/work/m.log")
      let isEarlierVersion = try alice.home.read("work/m.log").starts(with: log)
      #expect(log.count >= 600 << 10 && isEarlierVersion)
      #expect(bob.home.list("Inbox/work") == ["a.txt", "m.log", "z.txt"])
    }
  }

  @Test func transfersGoOnWhileNobodyReadsTheEvents() async throws {
    let receiver = try bob.host.start([
      "bash", "-c",
      "mkfifo '\(bob.home["out"])'; exec 3<>'\(bob.home["out"])'; head -c 65536 /dev/zero >&3; "
        + "exec \(bob.shellCommand) receive --json >&3",
    ])
    let outcome = try await shell("for n in 1 2 3; do echo $n >$n; ferry send $n || exit; done")
    #expect(outcome.status == 0 && bob.home.list("Inbox") == ["1", "2", "3"], "\(outcome)")
    try await receiver.kill()
  }
}
