import FerryTestSupport
import Foundation
import Testing

/// Seeing and steering a running service from other commands.
@Suite(.serialized)
struct SteeringTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  /// A transfer that would take minutes.
  private func startSlowTransfer() async throws -> (sender: TestProcess, receiver: TestProcess) {
    let receiver = try await bob.serve(["receive"])
    let source = try alice.home.write("slow", randomBytes: 32 << 20)
    let sender = try alice.start(["send", source, "--to", bob.target, "--limit", "300k", "--json"])
    try await receiver.waitForProgress(beyond: 0)
    try await waitUntil("the send in status") { try await transfers(of: alice).count == 1 }
    return (sender, receiver)
  }

  private func transfers(of device: TestDevice) async throws -> [[String: Any]] {
    try await device.run(["status", "--json"]).events.first?.fields["transfers"] as? [[String: Any]] ?? []
  }

  private func expectNothingStaged() async throws {
    try await waitUntil("the partial to go") {
      bob.home.list("Inbox/.ferry").isEmpty
    }
    #expect(bob.home.list("Inbox").isEmpty)
  }

  @Test(arguments: [true, false])
  func eitherSideCanPauseResumeAndCancel(isSender: Bool) async throws {
    let (sender, receiver) = try await startSlowTransfer()
    let device = isSender ? alice : bob
    #expect(try await device.run(["pause", "slow"]).status == 0)
    let paused = try #require(try await transfers(of: device).first)
    #expect(paused["state"] as? String == "paused")
    #expect(try await device.run(["resume", "--all"]).status == 0)
    try await receiver.waitForProgress(beyond: (paused["bytes"] as? Int ?? 0) + 300_000)
    #expect(try await device.run(["cancel", paused["transfer"] as? String ?? ""]).status == 0)
    for side in [sender, receiver] { try await side.waitForEvent("cancelled") }
    #expect(try await sender.finish().status == 1)
    try await expectNothingStaged()
    #expect(try await bob.run(["history", "--json"]).events.map { $0["outcome"] } == ["cancelled"])
  }

  @Test(arguments: [[], ["--queue"]]) func aCancelReachesAReceiverThatHasPaused(options: [String])
    async throws
  {
    let receiver = try await bob.serve(["receive"])
    let service = try await alice.serve(["watch"])
    try await alice.host.limitRate("80mbit")
    let source = try alice.home.write("film", randomBytes: 64 << 20)
    let command = try alice.start(["send", source, "--to", "bob", "--json"] + options)
    let sender = options.isEmpty ? command : service
    try await receiver.waitForProgress(beyond: 0)
    #expect(try await bob.run(["pause", "film"]).status == 0)
    try await sender.waitForEvent("paused")
    #expect(try await alice.run(["cancel", "film"]).status == 0)
    for side in [sender, receiver] { try await side.waitForEvent("cancelled") }
    try await expectNothingStaged()
    #expect(try await transfers(of: bob).isEmpty)
  }

  @Test func theReceiverCanCancelWhileTheSenderHasPaused() async throws {
    try alice.home.write("Outbox/film", randomBytes: 32 << 20)
    let receiver = try await bob.serve(["receive"])
    let sender = try await alice.serve(["watch", "--limit", "300k"])
    try await receiver.waitForProgress(beyond: 0)
    #expect(try await alice.run(["pause", "--to", "bob"]).status == 0)
    try await receiver.waitForEvent("paused")
    #expect(try await bob.run(["cancel", "film"]).status == 0)
    for side in [sender, receiver] { try await side.waitForEvent("cancelled") }
    try await expectNothingStaged()
  }

  @Test func whatAPausedReceiverCancelsWhileTheSenderIsAwayDoesNotArrive() async throws {
    let names = ["a", "b", "c", "d"]
    for name in names { try alice.home.write("Outbox/\(name)", randomBytes: 2 << 20) }
    let receiver = try await bob.serve(["receive"])
    let first = try await alice.serve(["watch", "--limit", "100k"])
    try await receiver.waitForProgress(beyond: 0)
    #expect(try await bob.run(["pause", "--all"]).status == 0)
    try await first.kill()
    #expect(try await bob.run(["cancel", "--all"]).status == 0)
    #expect(try await bob.run(["resume", "--all"]).status == 0)
    let second = try await alice.serve(["watch"])
    try await second.waitForEvent("cancelled", count: names.count)
    #expect(receiver.events.filter { $0.name == "cancelled" }.compactMap { $0["name"] }.sorted() == names)
    try await expectNothingStaged()
  }

  @Test func aSendThatIsCancelledTellsAReceiverThatHasRestarted() async throws {
    let (sender, first) = try await startSlowTransfer()
    try await waitUntil("the sender to hear of progress") {
      sender.events.contains { $0.number("bytes") ?? 0 > 0 }
    }
    #expect(try await alice.run(["pause", "slow"]).status == 0)
    try await first.kill()
    let second = try await bob.serve(["receive"])
    #expect(try await alice.run(["cancel", "slow"]).status == 0)
    #expect(try await sender.finish().status == 1)
    try await expectNothingStaged()
    withExtendedLifetime(second) {}
  }

  @Test(arguments: [["film"], ["--to", "bob"]], ["Outbox/film", "film"])
  func aCancelReachesTheReceiverAfterTheSenderHasRestarted(selection: [String], place: String) async throws {
    let film = try alice.home.write(place, randomBytes: 32 << 20)
    if place == "film" { #expect(try await alice.run(["send", film, "--to", "bob", "--queue"]).status == 0) }
    let receiver = try await bob.serve(["receive"])
    let first = try await alice.serve(["watch", "--limit", "300k"])
    try await receiver.waitForProgress(beyond: 0)
    #expect(try await alice.run(["pause", "film"]).status == 0)
    try await first.kill()
    let second = try await alice.serve(["watch"])
    try await waitUntil("the film in status") { try await alice.run(["status"]).output.contains("film") }
    #expect(try await alice.run(["cancel"] + selection).status == 0)
    try await receiver.waitForEvent("cancelled")
    try await expectNothingStaged()
    withExtendedLifetime(second) {}
  }

  @Test func blockingEndsTheDevicesTransferAtOnce() async throws {
    let (sender, receiver) = try await startSlowTransfer()
    #expect(try await bob.run(["block", "alice"]).status == 0)
    #expect(try await receiver.waitForEvent("cancelled")["reason"] == "the device is no longer trusted")
    #expect(try await sender.finish().status == 1)
    try await expectNothingStaged()
  }

  @Test func aTransferCancelledWhileItsSenderIsAwayStaysCancelled() async throws {
    let (sender, receiver) = try await startSlowTransfer()
    try await sender.kill()
    try await receiver.waitForEvent("waiting")
    #expect(try await bob.run(["cancel"]).status == 0)
    let again = try await alice.run(["send", alice.home["slow"], "--to", bob.target, "--json"])
    #expect(again.events.last { $0["transfer"] != nil }?.name == "cancelled", "\(again)")
    try await expectNothingStaged()
  }

  @Test func theWholeListOfAnOfferCanBeSeenBeforeAnsweringIt() async throws {
    #expect(try await bob.run(["forget", "alice"]).status == 0)
    for number in 1...1200 { try alice.home.write("photos/\(number).jpg", "x") }
    try alice.home.write("photos/600/.bashrc", "hidden among the rest")
    let receiver = try await bob.serve(["receive"])
    let sender = try alice.start(["send", alice.home["photos"], "--to", bob.target])
    let id = try await receiver.waitForEvent("offer")["transfer"] ?? ""
    let paths = try await bob.run(["accept", "--list", id, "--json"]).events.compactMap { $0["path"] }
    #expect(paths.count == 1203 && paths.contains("photos/600/.bashrc"))
    #expect(try await bob.run(["decline", id]).status == 0)
    #expect(try await sender.finish().status == 4)
    try await expectNothingStaged()
  }

  @Test func statusReachesReceiveAndWatchAsSeparateProcessesAndFollowsThem() async throws {
    let services = [try await bob.serve(["receive"]), try await bob.serve(["watch"])]
    let status = try await bob.run(["status", "--json"]).events.first?.fields["services"] as? [[String: Any]]
    #expect(Set(status?.compactMap { $0["pid"] as? Int } ?? []) == Set(services.map { Int($0.id) }))
    let follower = try bob.start(["status", "--follow", "--json"])
    try await waitUntil("the follower to hear of an arrival") {
      _ = try await alice.run(["send", "--text", "hi", "--to", bob.target])
      return follower.events.contains { $0.name == "received" }
    }
    try await services[0].kill()
    try await services[1].kill(SIGTERM)
    #expect(try await follower.waitForExit().status == 0)
    #expect(try await bob.run(["status", "--json"]).events.first?.fields["running"] as? Bool == false)
    #expect(bob.home.list("state/control").isEmpty)
  }

  @Test func visibilityStartsAndStopsTheAdvertisement() async throws {
    let watcher = try await alice.serve(["watch"])
    let receiver = try await bob.serve(["receive", "--hidden"])
    #expect(try await alice.run(["peers", "--json"]).events.map { $0.fields["nearby"] as? Bool } == [false])
    #expect(try await bob.run(["visibility", "on"]).status == 0)
    #expect(try await watcher.waitForEvent("peer-found")["id"] == bob.id)
    #expect(try await bob.run(["visibility", "off"]).status == 0)
    try await watcher.waitForEvent("peer-lost")
    #expect(receiver.isRunning)
  }

  @Test func theHookGetsPathAndSenderInItsEnvironmentAndInheritsNothingElse() async throws {
    let name = "$(touch pwned); `touch pwned` 'x'"
    let hook = """
      cd '\(bob.home.path)'; exec > report; printf '%s\\n' "$FERRY_PATH" "$FERRY_SENDER" "$FERRY_SENDER_ID"
      exec python3 -c 'import os, signal; print(len(os.listdir("/proc/self/fd")), len(signal.pthread_sigmask(0, [])))'
      """
    let receiver = try await bob.serve(["receive", "--once", "--on-receive", hook])
    #expect(try await alice.run(["send", try alice.home.write(name, "x"), "--to", bob.target]).status == 0)
    #expect(try await receiver.waitForExit().status == 0)
    // The fourth descriptor is the listing's own.
    #expect(try bob.home.text("report") == "\(bob.home["Inbox/\(name)"])\nalice\n\(alice.id)\n4 0\n")
    #expect(!bob.home.exists("pwned"))
  }

  @Test func aNotificationShowsASendersTextAsText() async throws {
    let script = try bob.home.write(
      "bin/notify-send", "#!/bin/sh\nprintf '%s\\n' \"$@\" > \"$0.new\"; mv \"$0.new\" \"$0.seen\"\n")
    try await bob.host.shell("chmod +x '\(script)'")
    let environment = ["PATH": bob.home["bin"] + ":/usr/bin:/bin"]
    let receiver = try await bob.serve(["receive", "--notify"], options: .init(environment: environment))
    #expect(try await alice.run(["send", "--text=--help <b>&\n", "--to", bob.target]).status == 0)
    try await waitUntil("the notification") { bob.home.exists("bin/notify-send.seen") && receiver.isRunning }
    #expect(
      try bob.home.text("bin/notify-send.seen")
        == "--app-name=Ferry\n--\nReceived from alice\n--help &lt;b&gt;&amp;\\\\n\n")
  }
}
