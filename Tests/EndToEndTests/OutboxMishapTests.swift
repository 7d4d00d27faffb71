import FerryTestSupport
import Foundation
import Testing

/// What the user is told, and what still goes, when something happens to the outbox or to a queued source.
@Suite(.serialized) struct OutboxMishapTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  @Test func aRenamedOutboxGivesOneWarning() async throws {
    for name in ["a", "b", "@bob/c"] { try alice.home.write("Outbox/\(name)", name) }
    let watcher = try await alice.serve(["watch"])
    try await alice.waitForOutboxRow("@bob/c", "bob to appear")
    try await alice.inOutbox("mv ../Outbox ../Old")
    try await watcher.waitForEvent("warning") { $0.description.contains("3 items out of the queue") }
    try await waitUntil("an empty queue") { try await alice.outboxRows().isEmpty }
    #expect(try await watcher.kill(SIGTERM).events.count { $0.name == "warning" } == 1)
  }

  @Test(arguments: ["f1", "f4"])
  func aFileDeletedInTheMiddleOfADropEndsOnce(name: String) async throws {
    for number in 1...6 {
      try alice.home.write("Outbox/f\(number)", randomBytes: 1_000_000, seed: UInt64(number))
    }
    let watcher = try await alice.serve(["watch", "--limit", "1M"])
    try await alice.waitForOutboxRow("f6", "bob to appear")
    let receiver = try await bob.serve(["receive"])
    try await watcher.waitForEvent("started")
    try FileManager.default.removeItem(atPath: alice.home["Outbox/\(name)"])
    try await waitUntil("the others in Sent") { alice.home.list("Sent").count == 5 }
    for side in [watcher, receiver] {
      let events = try await side.kill(SIGTERM).events
      let endings = events.filter { ["failed", "cancelled", "warning"].contains($0.name) }
      #expect(endings.map { $0["name"] } == [name], "\(endings)")
    }
  }

  @Test func aQueuedSendThatFailsGivesANotification() async throws {
    try alice.home.write("bin/notify-send", "#!/bin/sh\necho \"$@\" >\"$0.new\"; mv \"$0.new\" \"$0.seen\"\n")
    try await alice.script("chmod +x bin/*; echo >note; ferry send note --to bob --queue; rm note")
    let environment = ["PATH": alice.home["bin"] + ":/usr/bin:/bin"]
    let service = try await alice.serve(["run", "--notify"], options: .init(environment: environment))
    let receiver = try await bob.serve(["receive"])
    try await waitUntil("the notification") { alice.home.exists("bin/notify-send.seen") }
    #expect(service.isRunning && receiver.isRunning)
    #expect(try alice.home.text("bin/notify-send.seen").contains("Not sent to bob note: "))
  }

  @Test func aSecondServiceSaysThatFerryIsRunning() async throws {
    let service = try await alice.serve()
    let second = try await alice.run(["run"])
    #expect(second.status == 1 && second.errors.contains("Ferry is already running"), "\(second)")
    #expect(service.isRunning)
  }

  @Test func manySendsToAReceiverWithFewDescriptorsAllArrive() async throws {
    let receiver = try bob.host.start(["sh", "-c", "ulimit -n 256; exec \(bob.shellCommand) --json run"])
    try await receiver.waitForEvent("ready")
    for number in 0..<24 {
      for file in 0..<100 { try alice.home.write("d\(number)/\(file % 10)/x/y/\(file)", randomBytes: 20_000) }
    }
    let sends = try (0..<24).map {
      try alice.start(["send", alice.home["d\($0)"], "--to", bob.target, "--limit", "1M"])
    }
    for send in sends {
      let outcome = try await send.finish()
      #expect(outcome.status == 0 && !outcome.errors.contains("open files"), "\(outcome)")
    }
    #expect(try await bob.files(in: "Inbox").count == 24 * 100)
  }

  @Test func aDeepFolderMadeInTheOutboxGoesWithFewDescriptors() async throws {
    let path = Array(repeating: "d", count: 240).joined(separator: "/") + "/f"
    try alice.home.write("Outbox/\(path)", "deep")
    let receiver = try await bob.serve(["receive"])
    let watcher = try alice.host.start(["sh", "-c", "ulimit -n 256; exec \(alice.shellCommand) --json watch"])
    try await waitUntil("the file in Sent") { alice.home.exists("Sent/\(path)") && receiver.isRunning }
    #expect(!watcher.events.contains { $0.name == "warning" })
  }

  /// A card is an image of a file system, with one photo in `DCIM`.
  private func makeCard(_ name: String, format: String) async throws {
    try TestProcess.complete([
      "sh", "-ec", "cd '\(alice.home.path)'; mkdir -p card; truncate -s 8M \(name); mkfs.\(format) \(name)",
    ])
    try insert(name, format: format)
    try alice.home.write("card/DCIM/\(name).jpg", name)
    try eject()
  }

  private func insert(_ name: String, format: String) throws {
    let type = format == "exfat" ? "exfat-fuse" : format
    try TestProcess.complete(["mount", "-t", type, "-o", "loop", alice.home[name], alice.home["card"]])
  }

  private func eject() throws { try TestProcess.complete(["umount", "--lazy", alice.home["card"]]) }

  /// Only root may mount an image.
  @Test(.enabled(if: access("/dev/loop-control", W_OK) == 0), arguments: ["ext4", "exfat"])
  func aQueuedFolderWaitsForItsOwnCard(format: String) async throws {
    let source = alice.home["card/DCIM"]
    for name in ["first", "second"] { try await makeCard(name, format: format) }
    defer { try? eject() }
    try insert("first", format: format)
    let queued = try await alice.succeed("send", source, "--to", "bob", "--queue")
    #expect(queued.errors.contains("Nothing was copied"))
    try eject()
    try await alice.waitForOutboxRow(source, "waiting for the disk")
    let watcher = try await alice.serve(["watch"])
    let receiver = try await bob.serve(["receive"])

    try insert("second", format: format)
    try await alice.succeed("send", source, "--to", "bob", "--queue")
    try await watcher.waitForEvent("delivered")
    try await alice.succeed("send", source, "--to", "bob")
    try await alice.waitForOutboxRow(source, "waiting for the disk")
    #expect(bob.home.list("Inbox/DCIM") == ["second.jpg"])
    try eject()
    try insert("first", format: format)
    try await watcher.waitForEvent("delivered", count: 2)
    #expect(bob.home.list("Inbox/DCIM") == ["first.jpg", "second.jpg"])
    #expect(!watcher.events.contains { $0.name == "failed" })

    try await watcher.kill(SIGTERM)
    try await alice.succeed("send", source + "/first.jpg", "--to", "bob", "--queue")
    try FileManager.default.removeItem(atPath: source)
    let later = try await alice.serve(["watch"])
    #expect(try await later.waitForEvent("failed")["reason"]?.contains("no longer there") == true)
    withExtendedLifetime(receiver) {}
  }
}
