import FerryTestSupport
import Foundation
import Testing

/// A folder that was made in the outbox stays, and only its files leave.
@Suite(.serialized) struct OutboxKeptFolderTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair(hosts: 3) }

  @Test(arguments: [("album", true), ("album", false), ("album/2026", true)])
  func aSlowLoopOfMovesLosesNoPhoto(folder: String, isWatched: Bool) async throws {
    var services = [try await bob.serve(["receive"])]
    if isWatched { services.append(try await alice.serve(["watch"])) }
    try await alice.inOutbox("echo 1 >../1.jpg; mkdir -p \(folder); mv ../1.jpg \(folder)")
    if !isWatched { services.append(try await alice.serve(["watch"])) }
    try await waitUntil("the first in Sent") { alice.home.exists("Sent/\(folder)/1.jpg") }
    try await services[1].kill(SIGTERM)
    try await alice.inOutbox("for n in 2 3; do echo $n >../$n.jpg; mv ../$n.jpg \(folder); done")
    services[1] = try await alice.serve(["watch"])
    try await waitUntil("all in Sent") { alice.home.list("Sent/\(folder)").count == 3 }
    #expect(bob.home.list("Inbox/\(folder)") == ["1.jpg", "2.jpg", "3.jpg"])
  }

  @Test func aCopiedTreeEndsUpWholeInSentAndItsFoldersGoAfterAnHour() async throws {
    let services = [
      try await bob.serve(["receive"]),
      try await alice.serve(["watch"], options: .init(isUnprivileged: true)),
    ]
    try await alice.inOutbox(
      """
      mkdir to-fill; cd ..; mkdir -p tree/a/empty tree/disc/inner; echo 1 >tree/a/f; echo 2 >tree/disc/inner/g
      ln -s a/f tree/link; chmod 750 tree/a; chmod -R a-w tree/disc
      find tree -exec touch -h -d 2020-02-02 {} +; cp -a tree Outbox
      """)
    func listing(_ folder: String) async throws -> String {
      try await alice.script("find \(folder) -printf '%P %y %m %T@\\n' | sort").output
    }
    let original = try await listing("tree")
    try await waitUntil("the whole tree in Sent") { try await listing("Sent/tree") == original }
    try await waitUntil("a status without it") {
      try await alice.outboxRows().map { $0["name"] as? String } == ["to-fill"]
    }
    #expect(alice.home.exists("Outbox/tree/disc/inner"))
    #expect(services[0].events.count { $0.name == "received" } == 1)
    try await alice.inOutbox("find to-fill tree -exec touch -d '61 minutes ago' {} +")
    try await waitUntil("the emptied folders to go") { !alice.home.exists("Outbox/tree") }
    #expect(alice.home.list("Outbox") == ["@bob", "to-fill"])
  }

  @Test(arguments: [false, true])
  func aFileThatKeepsGrowingHoldsBackNoOther(isHeldOpen: Bool) async throws {
    try alice.home.makeFolder("Outbox/logs")
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch"])]
    try await alice.waitForOutboxRow("logs", "empty folder")
    let script = isHeldOpen ? "exec 3>\"$0\"; echo >&3; read _" : "while echo >>\"$0\"; do sleep 0.1; done"
    let writer = try alice.host.start(["sh", "-c", script, alice.home["Outbox/logs/[1] live"]])
    try await waitUntil("the growing file") { alice.home.exists("Outbox/logs/[1] live") }
    try alice.home.write("Outbox/logs/done", "done")
    try await waitUntil("the other in Sent") { alice.home.exists("Sent/logs/done") }
    try await alice.waitForOutboxRow("logs", "live")
    #expect(bob.home.list("Inbox/logs") == ["done"] && alice.home.list("Outbox/logs") == ["[1] live"])
    try await writer.kill()
    try await waitUntil("both in Sent") { alice.home.list("Sent/logs").count == 2 }
    #expect(try await differences(between: alice.home["Sent"], and: bob.home["Inbox"]) == "")
    withExtendedLifetime(services) {}
  }

  @Test func aFileThatKeepsGrowingHoldsBackNoOtherInACopiedFolder() async throws {
    try alice.home.write("Outbox/logs/done", "done")
    let writer = try alice.host.start([
      "sh", "-c", "exec 3>\"$0\"; echo >&3; read _", alice.home["Outbox/logs/live"],
    ])
    try await waitUntil("the growing file") { alice.home.exists("Outbox/logs/live") }
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch"])]
    try await services[0].waitForEvent("received")
    #expect(bob.home.list("Inbox/logs") == ["done"])
    try await writer.finish()
    try await waitUntil("both in Sent") { alice.home.list("Sent/logs") == ["done", "live"] }
    #expect(bob.home.list("Inbox/logs") == ["done", "live"])
  }

  @Test func anAbsentDeviceKeepsNoLaterFileFromTheOthers() async throws {
    let carol = try await alice.newFriend("carol", onHost: 3)
    var services = [try await bob.serve(["receive"]), try await alice.serve(["watch"])]
    for name in ["1", "2"] {
      try alice.home.write("Outbox/@all/cam/\(name)", name)
      try await waitUntil("\(name) at bob", within: .seconds(30)) { bob.home.exists("Inbox/cam/\(name)") }
    }
    #expect(alice.home.list("Sent") == [])
    services.append(try await carol.serve(["receive"]))
    try await waitUntil("both in Sent") { alice.home.list("Sent/cam") == ["1", "2"] }
    #expect([bob, carol].allSatisfy { $0.home.list("Inbox/cam") == ["1", "2"] })
  }
}
