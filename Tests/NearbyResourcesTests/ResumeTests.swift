import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

struct ResumeTests {
  private static let size = 40 * ResourceLimits.chunkBytes
  private let film: Tree = ["film": .random(size)]

  /// A rig whose first attempt was cut off most of the way through.
  private func interrupted() async throws -> (Rig, held: Int) {
    let rig = try Rig(film)
    let attempt = try await rig.attempt(over: MemoryLink(cutAfter: 38))
    #expect(attempt.codes == [.connectionLost, .connectionLost])
    #expect(try rig.visible == [:])
    let held = try rig.staged.items.values.map(\.bytes.count).reduce(0, +)
    try #require(held > Self.size / 4 && held < Self.size)
    return (rig, held)
  }

  @Test(arguments: [false, true])
  func anAttemptThatHasEndedUnlocksItsAreaWhoeverStillRefersToIt(isShared: Bool) async throws {
    let rig = try Rig(isShared ? ["note": "text", "other": "text"] : film)
    defer { rig.remove() }
    let link = MemoryLink()
    let sender =
      isShared
      ? Sender(try OutgoingItems(rig.items()) { _ in }, options: rig.sendOptions, transfer: Transfer())
      : try await Sender(rig.resource(), options: rig.sendOptions, transfer: Transfer())
    async let _ = outcome { try await sender.run(on: TransferChannel(link.sender, peer: Rig.bob)) }
    let inbox = try await rig.inbox()
    let records = ItemRecords(try await link.offer().incoming, in: inbox)
    let area = try records.tree(for: records.begin().wanted).area
    try records.noteCommitting([(0, DeliveryReport())])
    #expect(throws: NearbyError.self) { try inbox.openStagingArea(named: area.name) }
    records.leave(records.unsettled, discarding: false)
    records.removeEmptiedAreas()
    #expect(try inbox.openStagingArea(named: area.name) != nil)
    withExtendedLifetime(area) {}
  }

  @Test(arguments: Scenario.all) func aCutAtAnyRecordLosesAndDuplicatesNothing(scenario: Scenario)
    async throws
  {
    var generator = SeededGenerator(seed: 7)
    for records in 0... {
      let rig = try scenario.makeRig()
      defer { rig.remove() }
      let first = MemoryLink(cutAfter: records)
      var link = first
      var arrivals = 0
      while true {
        let attempt = try await rig.attempt(over: link)
        if let arrival = try? attempt.arrival.get(), !arrival.isRepeat { arrivals += 1 }
        #expect(try scenario.brokenPromise(in: rig, isAcknowledged: attempt.receipt.isSuccess) == nil)
        if attempt.receipt.isSuccess { break }
        try #require(attempt.receipt.code == .connectionLost)
        link = MemoryLink(cutAfter: Int.random(in: 0..<30, using: &generator))
      }
      #expect(arrivals == 1)
      #expect(try rig.staged == [:])
      guard first.wasCut else {
        #expect(records > 5)
        break
      }
    }
  }

  @Test func newBytesFlowBeforeTheKeptOnesAreChecked() async throws {
    let (rig, held) = try await interrupted()
    defer { rig.remove() }
    let requests = Locked<[ContentRequest]>([])
    let link = MemoryLink { _, record in
      if case .request(let request) = record.message { requests.withLock { $0.append(request) } }
    }
    try await rig.deliver(over: link)
    #expect(try rig.visible == film)
    let rest = Int64(held)..<Int64(Self.size)
    #expect(
      requests.withLock { $0 } == [
        ContentRequest(.bytes, [rest]), ContentRequest(.digests, [0..<Int64(held)]),
      ])
    #expect(link.bytes < rest.count + 4096)
  }

  @Test func aDamagedPartialFileIsRepairedWhereItIsWrong() async throws {
    let (rig, held) = try await interrupted()
    defer { rig.remove() }
    let partial = try #require(rig.staged.items.first { !$0.value.bytes.isEmpty }).key
    let file = try Directory(at: rig.inboxPath.appending(".ferry/\(partial.parent)")).openFile(
      partial.name, forWriting: true)
    try Array("damage".utf8).withUnsafeBytes { try file.write($0, at: 1_500_000) }
    let link = MemoryLink()
    try await rig.deliver(over: link)
    #expect(try rig.visible == film)
    #expect(link.bytes < Self.size - held + (1 << 20) + 4096)
  }

  @Test func aSourceChangedBetweenAttemptsArrivesInOneVersion() async throws {
    let (rig, _) = try await interrupted()
    defer { rig.remove() }
    let changed: Tree = ["film": .random(Self.size, seed: 2)]
    try changed.write(to: rig.source)
    try await rig.deliver()
    #expect(try rig.visible == changed)
    #expect(try rig.staged == [:])
  }

  @Test func aSourceThatWasOnlyTouchedKeepsItsProgress() async throws {
    let (rig, held) = try await interrupted()
    defer { rig.remove() }
    let name = Array("film".utf8)
    try Directory(at: rig.source).setPermissions(0o700, of: name)
    let link = MemoryLink()
    try await rig.deliver(over: link)
    #expect(try rig.visible == film)
    #expect(try Directory(at: rig.inboxPath).status(of: name)?.permissions == 0o700)
    #expect(link.bytes < Self.size - held + 4096)
  }

  @Test func aSourceChangedInFlightIsNeverDelivered() async throws {
    let rig = try Rig(film)
    defer { rig.remove() }
    let file = try Directory(at: rig.source).openFile(Array("film".utf8), forWriting: true)
    try file.setModified(FileTime(seconds: 1000))
    let link = MemoryLink { _, record in
      guard case .data(let header) = record.message, header.offset == 1 << 20 else { return }
      try? Array("edit".utf8).withUnsafeBytes { try file.write($0, at: 0) }
    }
    #expect(try await rig.attempt(over: link).codes == [.sourceChanged, .sourceChanged])
    #expect(try rig.visible == [:])
  }

  @Test func aLostReceiptIsRepeatedEvenAfterTheFileWasTakenAway() async throws {
    let rig = try Rig(["note": "once"])
    try await rig.deliver()
    try Directory(at: rig.inboxPath).remove(Array("note".utf8))
    #expect(try await rig.deliver().1.isRepeat)
    #expect(try rig.visible == [:])
    var another = try rig.resource()
    another.id = ResourceID()
    try await rig.deliver(another)
    #expect(try rig.visible == ["note": "once"])
  }

  @Test(arguments: [0, 1]) func cancellingOnEitherSideDiscardsWhatArrived(side: Int) async throws {
    let rig = try Rig(film)
    defer { rig.remove() }
    let transfers = [Transfer(), Transfer()]
    let link = MemoryLink { _, record in
      guard case .data(let header) = record.message, header.offset == 4 << 20 else { return }
      transfers[side].pause()
      transfers[side].cancel()
    }
    let attempt = try await rig.attempt(over: link, sending: transfers[0], receiving: transfers[1])
    #expect(attempt.codes == [.cancelled, .cancelled])
    #expect(try rig.visible == [:])
    #expect(try rig.staged == [:])
  }

  @Test func aNewAttemptDisplacesOneThatHangs() async throws {
    let rig = try Rig(film)
    defer { rig.remove() }
    let inbox = try await rig.inbox()
    let stuck = MemoryLink()
    let fresh = MemoryLink()
    let paused = Transfer()
    let watched = Transfer()
    paused.pause()
    let stuckSender = try await Sender(rig.resource(), options: SendOptions(), transfer: paused)
    let freshSender = try await Sender(rig.resource(), options: SendOptions(), transfer: Transfer())
    async let old = outcome { try await stuckSender.run(on: TransferChannel(stuck.sender, peer: Rig.bob)) }
    async let displaced = outcome { try await stuck.offer().accept(into: inbox, transfer: watched) }
    try await waitUntil("the first attempt to start") { watched.progress.hasStarted }
    async let receipt = freshSender.run(on: TransferChannel(fresh.sender, peer: Rig.bob))
    try await fresh.offer().accept(into: inbox)
    #expect(try await receipt.isComplete)
    #expect(await [old.code, displaced.code] == [.interrupted, .interrupted])
    #expect(try rig.visible == film)
  }

  @Test func abandonedPartialsExpireAndRecentOnesStay() async throws {
    let (rig, _) = try await interrupted()
    defer { rig.remove() }
    try await rig.inbox().removePartials(olderThan: .seconds(3600))
    #expect(try rig.staged != [:])
    try await rig.inbox().removePartials(olderThan: .zero)
    #expect(try rig.staged == [:])
    try await rig.deliver()
    #expect(try rig.visible == film)
  }
}
