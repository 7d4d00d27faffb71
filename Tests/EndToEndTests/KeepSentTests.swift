import FerryTestSupport
import Foundation
import Testing

@Suite(.serialized) struct KeepSentTests {
  @Test(arguments: [false, true])
  func onlyWhatFerryPutThereAndNobodyChangedIsRemoved(isOnOtherDisk: Bool) async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = try Scratch(capacity: isOnOtherDisk ? 8 << 20 : nil)
    func watch(_ options: String...) async throws -> TestProcess {
      try await alice.serve(["watch", "--sent", disk.path] + options)
    }
    let receiver = try await bob.serve(["receive"])
    try disk.write("plain", "the user's own, with the name of one that comes later")
    try alice.home.write("Outbox/before", "sent while it was off")
    var watcher = try await watch()
    try await waitUntil("the first item") { disk.exists("before") }
    try await watcher.kill(SIGTERM)
    #expect(!alice.home.exists("state/sent.db"))

    for path in [
      "plain", "edited", "replaced", "moved", "tree/a/b", "grown/a/b", "touched/a/b", "secret/a/.env",
      "secret/b",
    ] {
      try alice.home.write("new/\(path)", "12345")
    }
    try alice.home.write("Outbox/copied/a/b", "12345")
    try alice.home.makeFolder("Outbox/copied/empty")
    try alice.home.makeFolder("Outbox/kept")
    watcher = try await watch("--keep-sent", "30d", "--exclude", ".env")
    try await alice.waitForOutboxRow("kept", "empty folder")
    try await alice.inOutbox("mv ../new/* .")
    for name in [".env", "scan"] { try alice.home.write("Outbox/kept/\(name)", "12345") }
    try await waitUntil("all in Sent") {
      [
        "copied/a/b", "kept/scan", "plain (1)", "edited", "replaced", "moved", "tree", "grown", "touched",
        "secret",
      ]
      .allSatisfy(disk.exists)
    }
    try await watcher.kill(SIGTERM)
    try await alice.host.shell(
      """
      cd '\(disk.path)'; cp -p edited old; printf 54321 >edited; touch -r old edited
      mv old replaced; mv moved elsewhere; echo >grown/a/new; printf 54321 >touched/a/b; echo >kept/own
      """)

    watcher = try await watch("--keep-sent", "0s")
    try await watcher.waitForEvent("notice") { $0["message"]?.contains("Removed 5 items") == true }
    #expect(
      disk.list() == [
        "before", "edited", "elsewhere", "grown", "kept", "plain", "replaced", "secret", "touched",
      ])
    #expect(disk.list("kept") == [".env", "own"] && disk.list("grown/a") == ["b", "new"])
    withExtendedLifetime(receiver) {}
  }

  @Test func anInterruptedRemovalPutsBackWhatWasNotChecked() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    for path in ["Sent/.ferry-expiring/unchecked", "Sent/.ferry-expired/checked", "Outbox/next"] {
      try alice.home.write(path, "x")
    }
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--keep-sent", "0s"])]
    try await services[1].waitForEvent("notice") { $0["message"]?.contains("Removed 1 item") == true }
    #expect(alice.home.list("Sent") == ["unchecked"])
  }
}
