import FerryTestSupport
import Foundation
import Testing

/// That the outbox loses nothing and doubles nothing, beside other programs and on several disks.
@Suite(.serialized) struct OutboxSafetyTests {
  @Test(arguments: [false, true])
  func aFolderLeftEmptyStaysAndWhatIsPutInItGoes(isSentElsewhere: Bool) async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = isSentElsewhere ? try Scratch(capacity: 8 << 20) : alice.home
    let watch = ["watch", "--sent", disk["Sent"]]
    var services = [try await bob.serve(["receive"]), try await alice.serve(watch)]
    try await alice.inOutbox("mkdir album")
    try await alice.waitForOutboxRow("album", "empty folder")
    for round in 1...2 {
      try await alice.inOutbox(
        "for n in 1 2 3; do echo $n >../\(round)-$n.jpg; mv ../\(round)-$n.jpg album; done")
      try await waitUntil("round \(round) in Sent") {
        disk.list("Sent/album").count == round * 3 && alice.home.list("Outbox/album") == []
      }
      try await services[1].kill(SIGTERM)
      try alice.home.write("Outbox/album/deep/\(round)", "found at the start")
      services[1] = try await alice.serve(watch)
      try await waitUntil("the inner file in Sent") { disk.exists("Sent/album/deep/\(round)") }
      try await waitUntil("the inner folder to be empty") { alice.home.list("Outbox/album/deep") == [] }
      #expect(try await differences(between: disk["Sent"], and: bob.home["Inbox"]) == "")
      try await alice.inOutbox("rmdir album/deep; mv '\(disk["Sent/album/deep"])' ../aside\(round)")
      try await bob.host.shell("rm -r '\(bob.home["Inbox/album/deep"])'")
    }
  }

  @Test func aReadOnlyFolderInAKeptOneIsEmptiedToo() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try alice.home.makeFolder("Outbox/album")
    let services = [
      try await bob.serve(["receive"]),
      try await alice.serve(["watch"], options: .init(isUnprivileged: true)),
    ]
    try await alice.waitForOutboxRow("album", "empty folder")
    try await alice.inOutbox("mkdir ../disc; echo 1 >../disc/a; mv ../disc album; chmod 555 album/disc")
    try await waitUntil("the file in Sent") { alice.home.exists("Sent/album/disc/a") }
    #expect(services.allSatisfy { $0.isRunning })
  }

  @Test func whatAnUnfinishedMoveSetAsideInAKeptFolderIsNotSent() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = alice.home["usb"]
    try TestProcess.complete(["sh", "-ec", "mkdir \(disk); mount -t tmpfs usb \(disk)"])
    try alice.home.makeFolder("Outbox/album")
    let services = [
      try await bob.serve(["receive"]), try await alice.serve(["watch", "--sent", disk + "/Sent"]),
    ]
    try await alice.waitForOutboxRow("album", "empty folder")
    try TestProcess.complete(["umount", "--lazy", disk])
    try alice.home.write("Outbox/album/.ferry-copied-0123/a", "delivered")
    try await alice.waitForOutboxRow("album", "move to Sent is not finished")
    #expect(!services[0].events.contains { $0.name == "offer" })
  }

  @Test func aFileAddedToAKeptFolderInFlightDoesNotSendTheOthersAgain() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try alice.home.makeFolder("Outbox/album")
    let receiver = try await bob.serve(["receive"])
    let watcher = try await alice.serve(["watch"])
    try await alice.waitForOutboxRow("album", "empty folder")
    try await alice.host.limitRate("4mbit")
    try alice.home.write("Outbox/album/first", randomBytes: 16 << 20)
    try await watcher.waitForEvent("started")
    try alice.home.write("Outbox/album/second", "2")
    try await alice.host.limitRate(nil)
    try await waitUntil("both in Sent") { alice.home.list("Sent/album") == ["first", "second"] }
    try await receiver.waitForEvent("received", count: 2)
    #expect(receiver.events.filter { $0.name == "received" }.map { $0.number("bytes") } == [16 << 20, 1])
  }

  @Test func aKeptFolderIsSentOnceWhileSentHasNoRoomForIt() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = try Scratch(capacity: 1 << 20)
    try disk.write("filler", randomBytes: 900_000)
    try alice.home.makeFolder("Outbox/album")
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch", "--sent", disk.path])]
    try await alice.waitForOutboxRow("album", "empty folder")
    try alice.home.write("Outbox/album/photo", randomBytes: 500_000)
    try await services[1].waitForEvent("warning") { $0.description.contains("no room") }
    try FileManager.default.removeItem(atPath: disk["filler"])
    try await waitUntil("the move") { disk.list("album") == ["photo"] }
    #expect(services[1].events.count { $0.name == "delivered" } == 1)
  }

  @Test func anEmptyFolderThatIsMovedInGoesLikeAnyItem() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch"])]
    try await alice.inOutbox("mkdir ../empty; mv ../empty .")
    try await alice.waitUntilSent("empty")
    #expect(bob.home.list("Inbox") == ["empty"] && services.allSatisfy(\.isRunning))
  }

  @Test(arguments: ["Outbox", "Outbox/@bob", ""])
  func aDropIsSeenLongBeforeTheNextScanWhenItsFolderWasDeletedAndRemade(folder: String) async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let root = try alice.home.makeFolder("Ferry")
    try alice.home.write("Ferry/Outbox/@bob/first", "1")
    let services = [
      try await bob.serve(["receive"]), try await alice.serve(["watch", "--outbox", root + "/Outbox"]),
    ]
    try await alice.waitUntilSent("first")
    try await alice.host.shell(
      "rm -rf '\(root)/\(folder)'; mkdir -p '\(root)/Outbox/@bob'; echo 2 >'\(root)/Outbox/@bob/second'")
    try await waitUntil("the drop", within: OutboxSafetyTests.halfAScan) { bob.home.exists("Inbox/second") }
    withExtendedLifetime(services) {}
  }

  private static let halfAScan = Duration.seconds(30)

  @Test func litterIsIgnored() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let litter = [
      "._scan.pdf", "desktop.ini", ".stfolder/marker", "@eaDir/thumb", "lost+found/#12", "@bob/@eaDir/thumb",
    ]
    for path in litter + ["scan.pdf"] { try alice.home.write("Outbox/\(path)", "x") }
    let services = [try await bob.serve(["receive"]), try await alice.serve(["watch"])]
    try await alice.waitUntilSent("scan.pdf")
    let rows = try await alice.run(["status", "--json"]).events.first?.fields["outbox"] as? [[String: Any]]
    #expect(rows?.map { $0["state"] as? String } == litter.map { _ in "ignored" })
    #expect(bob.home.list("Inbox") == ["scan.pdf"] && !services[1].events.contains { $0.name == "warning" })
  }

  @Test(arguments: ["big", "folder/big"])
  func anItemDeletedInFlightIsDiscardedByTheReceiver(path: String) async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try alice.home.write("Outbox/\(path)", randomBytes: 32 << 20)
    let receiver = try await bob.serve(["receive"])
    let watcher = try await alice.serve(["watch", "--limit", "300k"])
    try await receiver.waitForProgress(beyond: 0)
    try await alice.inOutbox("rm -r \(path.prefix { $0 != "/" })")
    try await receiver.waitForEvent("cancelled")
    try await waitUntil("the partial to go") { bob.home.list("Inbox/.ferry").isEmpty && watcher.isRunning }
  }

  /// Each device receives and watches in separate processes, and passes what it gets to the next.
  @Test(arguments: [2, 3])
  func aFileNeverCircles(count: Int) async throws {
    let lan = try LAN(hosts: count)
    var ring: [TestDevice] = []
    for number in 1...count { ring.append(try await TestDevice("d\(number)", on: lan[number])) }
    var services: [TestProcess] = []
    for (index, device) in ring.enumerated() {
      for other in ring where other.id != device.id { try await device.trust(other) }
      if count > 2 { try device.home.write("config.json", #"{"inbox": "\#(device.home["Outbox"])"}"#) }
      services.append(try await device.serve(["watch", "--to", ring[(index + 1) % count].name]))
      services.append(try await device.serve(["receive", "--inbox", device.home["Outbox"]]))
    }
    try ring[0].home.write("Outbox/note", "round and round")
    try await ring[count == 2 ? 1 : 0].waitForOutboxRow("note", "held it came from")
    #expect(
      ring.map { $0.home.list("Sent") } == (count == 2 ? [["note"], []] : [["note"], ["note"], ["note"]]))
    withExtendedLifetime(services) {}
  }

  @Test func anOutboxWhoseDiskIsGoneAtTheStartGoesOnWhenItIsBack() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = try Scratch(capacity: 8 << 20)
    let aside = try alice.home.makeFolder("aside")
    let watch = ["watch", "--outbox", disk["Outbox"]]
    try await alice.serve(watch).kill(SIGTERM)
    try disk.write("Outbox/note", "x")
    try TestProcess.complete([
      "sh", "-c", "mount --bind '\(disk.path)' '\(aside)' && umount --lazy '\(disk.path)'",
    ])
    defer { _ = try? TestProcess.complete(["umount", "--lazy", aside]) }
    let services = [try await bob.serve(["receive"]), try await alice.serve(watch)]
    try await services[1].waitForEvent("warning") { $0.description.contains("is gone") }
    #expect(disk.list() == [])
    try TestProcess.complete(["mount", "--bind", aside, disk.path])
    try await alice.waitUntilSent("note")
    try TestProcess.complete(["umount", "--lazy", disk.path])
    try await waitUntil("a second warning", within: Self.halfAScan) {
      services[1].events.count { $0.description.contains("is gone") } == 2
    }
  }

  @Test func nothingMovesUnderTheMountPointOfASentDiskThatIsGone() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let disk = try Scratch(capacity: 8 << 20)
    let aside = try alice.home.makeFolder("aside")
    let services = [
      try await bob.serve(["receive"]), try await alice.serve(["watch", "--sent", disk["Sent"]]),
    ]
    try TestProcess.complete([
      "sh", "-c", "mount --bind '\(disk.path)' '\(aside)' && umount --lazy '\(disk.path)'",
    ])
    defer { _ = try? TestProcess.complete(["umount", "--lazy", aside]) }
    try alice.home.write("Outbox/note", "x")
    try await alice.waitForOutboxRow("note", "is gone")
    #expect(disk.list() == [])
    try TestProcess.complete(["mount", "--bind", aside, disk.path])
    try await waitUntil("the move") { disk.list("Sent") == ["note"] && services[1].isRunning }
  }
}
