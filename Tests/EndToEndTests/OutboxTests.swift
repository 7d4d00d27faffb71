import FerryTestSupport
import Foundation
import Testing

extension TestDevice {
  /// Waits until `ferry status` has an outbox row for `name` whose state or reason contains `text`.
  @discardableResult
  func waitForOutboxRow(_ name: String, _ text: String) async throws -> [String: Any] {
    try await eventually("an outbox row for \(name) with \"\(text)\"") {
      try await outboxRows().first {
        $0["name"] as? String == name && "\($0["state"]!) \($0["reason"]!)".contains(text)
      }
    }
  }

  func waitUntilSent(_ names: String...) async throws {
    try await waitUntil("\(names) in Sent, which has \(home.list("Sent"))") { home.list("Sent") == names }
  }

  func outboxRows() async throws -> [[String: Any]] {
    try await succeed("status", "--json").events.first?.fields["outbox"] as? [[String: Any]] ?? []
  }

  /// Runs a script in the outbox.
  func inOutbox(_ script: String) async throws { try await host.shell("cd '\(home["Outbox"])'; \(script)") }
}

/// When an item counts as finished, and that what reaches Sent is what was delivered.
@Suite(.serialized) struct OutboxTests {
  private func running(
    _ body: (_ alice: TestDevice, _ bob: TestDevice, _ watcher: TestProcess) async throws -> Void
  )
    async throws
  {
    let (alice, bob) = try await TestDevice.trustingPair()
    let receiver = try await bob.serve(["receive"])
    let watcher = try await alice.serve(["watch"])
    try await body(alice, bob, watcher)
    withExtendedLifetime((receiver, watcher)) {}
  }

  @Test func aFileHeldOpenGoesOnceAndWholeAfterItIsClosed() async throws {
    try await running { alice, bob, _ in
      try alice.home.makeFolder("Outbox/scans")
      let writers = try ["Outbox/scan.pdf", "Outbox/scans/deep.pdf"].map { path in
        try alice.host.start([
          "sh", "-c", "exec 3>\"$0\"; printf first >&3; read _; printf second >&3", alice.home[path],
        ])
      }
      try await alice.waitForOutboxRow("scan.pdf", "open for writing")
      try await alice.waitForOutboxRow("scans", "open for writing")
      #expect(bob.home.list("Inbox") == [])
      for writer in writers { try await writer.finish() }
      try await alice.waitUntilSent("scan.pdf", "scans")
      #expect(bob.home.list("Inbox") == ["scan.pdf", "scans"])
      #expect(try bob.home.text("Inbox/scan.pdf") == "firstsecond")
      #expect(try bob.home.text("Inbox/scans/deep.pdf") == "firstsecond")
    }
  }

  @Test func onlyTheFinishedDownloadGoes() async throws {
    try await running { alice, bob, _ in
      try await alice.inOutbox(
        "echo image >x.Ab12.iso.part; touch x.iso; echo swap >.notes.swp; mkdir d; echo a >d/a; echo b >d/b.crdownload"
      )
      try await alice.waitForOutboxRow("x.iso", "being downloaded")
      try await alice.waitForOutboxRow("d", "being downloaded")
      try await alice.waitForOutboxRow("x.Ab12.iso.part", "ignored")
      try await alice.waitForOutboxRow(".notes.swp", "ignored")
      try await alice.inOutbox("mv x.Ab12.iso.part x.iso; mv d/b.crdownload d/b")
      try await alice.waitUntilSent("d", "x.iso")
      #expect(bob.home.list("Inbox") == ["d", "x.iso"])
      #expect(bob.home.list("Inbox/d") == ["a", "b"])
      #expect(try bob.home.text("Inbox/x.iso") == "image\n")
      #expect(alice.home.list("Outbox") == [".notes.swp", "@bob", "d"])
    }
  }

  @Test func aWriterThatReopensWithinTheSettleTimeIsWaitedFor() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try alice.home.write("config.json", #"{"file-settle": "4 s"}"#)
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch"])]
    try await alice.inOutbox("for n in 1 2 3 4; do printf $n >>log; sleep 0.3; done")
    try await alice.waitUntilSent("log")
    #expect(bob.home.list("Inbox") == ["log"])
    #expect(try bob.home.text("Inbox/log") == "1234")
    withExtendedLifetime(services) {}
  }

  @Test func anItemChangedReplacedOrRemovedInFlightIsNotTakenForDelivered() async throws {
    try await running { alice, bob, watcher in
      try await alice.host.limitRate("8mbit")
      for name in ["changed/big", "replaced", "removed"] {
        try alice.home.write("new/\(name)", randomBytes: 12 << 20)
      }
      // The items of one offer go one after another, so each gets its own.
      for (number, name) in ["changed", "replaced", "removed"].enumerated() {
        try await alice.inOutbox("mv ../new/\(name) .")
        try await watcher.waitForEvent("started", count: number + 1)
      }
      try await alice.inOutbox(
        "echo late >changed/added; echo other >../other; mv ../other replaced; rm removed")
      try await alice.host.limitRate(nil)
      try await alice.waitUntilSent("changed", "replaced")
      #expect(try await differences(between: alice.home["Sent"], and: bob.home["Inbox"]) == "")
      #expect(try bob.home.text("Inbox/changed/added") == "late\n")
      #expect(try bob.home.text("Inbox/replaced") == "other\n")
    }
  }

  @Test func aFolderStaysWhileAProgramWorksInsideIt() async throws {
    try await running { alice, bob, _ in
      let script = "mkdir \"$0\"; cd \"$0\"; echo 1 >first; read _; echo 2 >second"
      let job = try alice.host.start(["sh", "-c", script, alice.home["Outbox/job"]])
      try await alice.waitForOutboxRow("job", "has left it")
      #expect(bob.home.list("Inbox/job") == ["first"])
      try await job.finish()
      try await waitUntil("both files in Sent") { alice.home.list("Sent/job") == ["first", "second"] }
      #expect(bob.home.list("Inbox/job") == ["first", "second"])
    }
  }

  @Test func aDropIsOneQuestionAndEachFileGetsItsOwnEvent() async throws {
    let lan = try LAN(hosts: 2)
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    for number in 1...600 { try alice.home.write("Outbox/\(number).jpg", "\(number)") }
    let watcher = try await alice.serve(["watch", "--to", bob.target])
    try await alice.waitForOutboxRow("600.jpg", "to appear")
    let receiver = try await bob.serve(["receive"])
    try await receiver.waitForEvent("offer")
    #expect(try await bob.run(["accept"]).status == 0)
    try await watcher.waitForEvent("delivered", count: 600)
    try await waitUntil("all in Sent") { alice.home.list("Sent").count == 600 }
    #expect(try await differences(between: alice.home["Sent"], and: bob.home["Inbox"]) == "")
  }

  @Test func anItemInFlightCanBePausedAndResumedByName() async throws {
    try await running { alice, bob, watcher in
      try await alice.host.limitRate("4mbit")
      try alice.home.write("Outbox/slow", randomBytes: 24 << 20)
      try await watcher.waitForEvent("started")
      #expect(try await alice.run(["pause", "slow"]).status == 0)
      try await watcher.waitForEvent("paused")
      try await alice.host.limitRate(nil)
      #expect(try await alice.run(["resume", "slow"]).status == 0)
      try await watcher.waitForEvent("resumed")
      try await alice.waitUntilSent("slow")
    }
  }

  @Test func nothingInSentIsOverwritten() async throws {
    try await running { alice, bob, _ in
      try alice.home.write("Outbox/scan.pdf", "one")
      try await alice.waitUntilSent("scan.pdf")
      try alice.home.write("Outbox/scan.pdf", "two")
      try await alice.waitUntilSent("scan (1).pdf", "scan.pdf")
      #expect(try alice.home.text("Sent/scan.pdf") == "one")
      #expect(try await differences(between: alice.home["Sent"], and: bob.home["Inbox"]) == "")
    }
  }

  @Test func whatWasDroppedWhileHintsOverflowedGoesOnce() async throws {
    try await running { alice, bob, watcher in
      let queueLength = try String(contentsOfFile: "/proc/sys/fs/inotify/max_queued_events", encoding: .utf8)
      watcher.signal(SIGSTOP)
      for name in ["a.tmp", "b.tmp"] { try alice.home.write("Outbox/\(name)", "") }
      for number in 0...Int(queueLength.dropLast())! {
        chmod(alice.home["Outbox/\(number % 2 == 0 ? "a" : "b").tmp"], 0o600)
      }
      try await alice.inOutbox(
        "mkdir @BOB; for n in $(seq 40); do echo $n >loose$n; echo $n >@BOB/named$n; done")
      watcher.signal(SIGCONT)
      try await waitUntil("all in Sent") { alice.home.list("Sent").count == 80 }
      #expect(try await differences(between: alice.home["Sent"], and: bob.home["Inbox"]) == "")
    }
  }

  @Test func aSecondWatcherAndAnOutboxThatHoldsTheKeyAreRefused() async throws {
    try await running { alice, bob, _ in
      let second = try await bob.run(["watch", "--outbox", alice.home["Outbox"]])
      #expect(second.status == 1 && second.errors.contains("already watching"), "\(second)")
      let reckless = try await bob.run(["watch", "--outbox", bob.home.path, "--sent", alice.home["Sent"]])
      #expect(reckless.status == 2 && reckless.errors.contains("inside the outbox"), "\(reckless)")
    }
  }

  @Test func anOutboxThatIsDeletedAndRemadeIsStillWatched() async throws {
    try await running { alice, bob, _ in
      try await alice.inOutbox("cd ..; mkdir fresh; echo again >fresh/f; rm -r Outbox; mv -T fresh Outbox")
      try await alice.waitUntilSent("f")
      #expect(try bob.home.text("Inbox/f") == "again\n")
    }
  }

  @Test func itemsMoveToASentFolderOnAnotherDisk() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = try Scratch(capacity: 8 << 20)
    try alice.home.write("Outbox/d/photo", randomBytes: 700_000)
    try alice.home.write("Outbox/.ferry-leaving-1/stranded", "a crash came before its copy was checked")
    try disk.write(".ferry-copy-1", "a cra")
    for path in ["Outbox/.ferry-copied-2/checked", "Outbox/.ferry-spent-3/gone"] {
      try alice.home.write(path, "checked")
    }
    try disk.write(".ferry-copy-2", "checked")
    try bob.home.write("Inbox/checked", "checked")
    try await alice.inOutbox("ln -s nowhere d/link; mkdir d/empty")
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--sent", disk.path])]
    try await waitUntil("an empty outbox") {
      try await alice.files(in: "Outbox") == [] && !alice.home.exists("Outbox/d/link")
        && disk.list() == ["checked", "d", "stranded"]
    }
    #expect(try await differences(between: disk.path, and: bob.home["Inbox"]) == "")
    withExtendedLifetime(services) {}
  }
}
