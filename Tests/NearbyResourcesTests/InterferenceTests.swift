import FerryTestSupport
import Glibc
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// A receipt is true whatever other programs do meanwhile.
@Suite(.serialized) struct InterferenceTests {
  private func sweep(_ scenario: Scenario, _ deed: Meddler.Deed, stopsAtFlush: Bool = true) async throws {
    for step in 0... {
      let rig = try scenario.makeRig()
      defer { rig.remove() }
      let meddler = Meddler(rig.inboxPath, deed, atStep: step, stopsAtFlush: stopsAtFlush)
      let first = try await rig.attempt(disk: meddler).receipt
      #expect(try scenario.brokenPromise(in: rig, isAcknowledged: first.isSuccess) == nil, "step \(step)")
      if !first.isSuccess {
        #expect(first.code == .storage, "step \(step)")
        try await rig.deliver()
        #expect(try scenario.brokenPromise(in: rig, isAcknowledged: true) == nil, "step \(step)")
      }
      guard meddler.hasFired else { return #expect(step > 10) }
    }
  }

  @Test(arguments: Scenario.all + [.shared], Meddler.Deed.allCases)
  func thePromisesHoldWhicheverStepAnotherProgramInterrupts(scenario: Scenario, deed: Meddler.Deed)
    async throws
  {
    try await sweep(scenario, deed)
  }

  @Test func aFileDeletedAtAnyStepOfItsCommitIsFetchedAgain() async throws {
    try await sweep(Scenario.all[0], .deleteFiles, stopsAtFlush: false)
  }

  @Test func whatWasClearedAwayIsFetchedAgainInTheSameAttempt() async throws {
    var album: Tree = [:]
    for number in 0..<40 { album["album/\(number)"] = .random(50_000, seed: UInt64(number)) }
    let rig = try Rig(album)
    defer { rig.remove() }
    let isFirst = Locked(true)
    let link = MemoryLink { _, record in
      guard case .done = record.message, isFirst.withLock({ exchange(&$0, with: false) }) else { return }
      try? Meddler.perform(.deleteFiles, in: rig.inboxPath)
    }
    try await rig.deliver(over: link)
    #expect(try rig.visible == album)
    #expect(link.bytes > 41 * 50_000)
  }

  /// With the proof of its delivery cleared away, a separate copy rightly comes again, under the next number.
  @Test(arguments: Scenario.all.filter { $0.arrangement != .separate } + [.shared])
  func filesClearedAwayAfterACrashAreNotTakenForDelivered(scenario: Scenario) async throws {
    for step in 0... {
      let rig = try scenario.makeRig()
      defer { rig.remove() }
      let disk = try FaultyDisk(rig.inboxPath, .kill, atStep: step)
      _ = try await rig.attempt(disk: disk)
      try? Meddler.perform(.deleteFiles, in: rig.inboxPath)
      try await rig.deliver()
      #expect(try scenario.brokenPromise(in: rig, isAcknowledged: true) == nil, "step \(step)")
      guard disk.hasFired else { break }
    }
  }

  @Test(arguments: Scenario.all + [.shared]) func nothingIsAcknowledgedIfClosingFails(scenario: Scenario)
    async throws
  {
    let rig = try scenario.makeRig()
    defer { rig.remove() }
    #expect(try await rig.attempt(disk: StepCounter(failing: .close)).receipt.code == .storage)
    #expect(try rig.visible == scenario.before)
  }

  @Test(arguments: [Meddler.Deed.deleteFiles, .truncateFiles, .replaceFiles, .renameFolders])
  func anUploadThatWasMeddledWithIsRefused(deed: Meddler.Deed) async throws {
    let rig = try Rig([:])
    let series = try FileSeries(bytes: 10, name: "trip", into: try await rig.inbox())
    let file = try series.stageFile(at: try RelativePath(Array("trip/a.jpg".utf8)), modified: nil)
    try Array("first".utf8).withUnsafeBytes(file.append)
    try Meddler.perform(deed, in: rig.inboxPath)
    try Array("later".utf8).withUnsafeBytes(file.append)
    #expect(Result { try file.commit(options: ReceiveOptions()) }.code == .storage)
    #expect(try rig.visible == [:])
  }

  @Test func anUnmountedDiskIsWaitedForAndADeletedInboxIsMadeAgain() async throws {
    try requireLab()
    let rig = try Rig(["note": "text"])
    let disk = rig.root.appending("disk")
    let parked = rig.root.appending("parked")
    func run(_ script: String) throws {
      try TestProcess.complete(["sh", "-ec", script, "\(disk)", "\(parked)"])
    }
    func open() async throws -> Inbox {
      try await Inbox(at: disk.appending("Inbox"), journal: rig.root.appending("journal.db"))
    }
    func send(to inbox: Inbox) async throws -> [NearbyError?] {
      let link = MemoryLink()
      let sender = try await Sender(rig.resource(), options: SendOptions(), transfer: Transfer())
      async let receipt = outcome { try await sender.run(on: TransferChannel(link.sender, peer: Rig.bob)) }
      return [await outcome { try await link.offer().accept(into: inbox) }.error, await receipt.error]
    }
    try run(#"mkdir "$0" "$1"; mount -t tmpfs none "$0""#)
    let running = try await open()
    try run(#"mount --bind "$0" "$1"; umount -l "$0""#)
    for inbox in [running, try await open()] {
      #expect(inbox.absence != nil)
      #expect(
        try await send(to: inbox).allSatisfy {
          $0?.code == .storage && $0?.message.contains("is gone") == true
        })
      #expect(try Directory(at: disk).names() == [])
    }
    try run(#"mount --bind "$1" "$0"; rm -r "$0/Inbox""#)
    #expect(try await send(to: running) == [nil, nil])
    #expect(try Tree(reading: disk.appending("Inbox")) == ["note": "text"])
    try run(#"umount -l "$0" "$1""#)
  }

  @Test func aFolderIsUnlockedAtOnceThoughAChildHasACopyOfItsDescriptor() throws {
    let rig = try Rig([:])
    var first: Directory? = try Directory(at: rig.inboxPath)
    try #require(first?.tryLock() == true)
    #expect(try !Directory(at: rig.inboxPath).tryLock())
    let copy = first.map { Descriptor(owning: $0.descriptor.withNumber { fcntl($0, F_DUPFD_CLOEXEC, 0) }) }
    first = nil
    #expect(try Directory(at: rig.inboxPath).tryLock())
    withExtendedLifetime(copy) {}
  }

  @Test func onABusyDiskEachFileIsFlushedAndNotTheFileSystem() async throws {
    for (disk, isWhole) in [(StepCounter(), true), (StepCounter(failing: .measureBacklog), false)] {
      let rig = try Scenario.all[2].makeRig()
      #expect(try await rig.attempt(disk: disk).receipt.isSuccess)
      #expect(disk[.flushFileSystem] == (isWhole ? 1 : 0))
      #expect((disk[.flush] > 17) != isWhole)
    }
  }
}
