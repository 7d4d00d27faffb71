import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

struct SharedOfferTests {
  private static let size = 40 * ResourceLimits.chunkBytes
  private let mixed: Tree = [
    "a": "small", "film": .random(size), "trilogy": .random(size + 1, seed: 2), "z": "small",
  ]

  /// A link that calls `action` once, when the film is partly sent.
  private func midway(_ action: @escaping @Sendable () -> Void) -> MemoryLink {
    MemoryLink { _, record in
      if case .data(let header) = record.message, header.offset == 5 + (2 << 20) { action() }
    }
  }

  @Test func manyItemsShareFewCommitsAndEachIsReportedOnBothSides() async throws {
    var tree: Tree = ["album/a": "in a folder", "link": .link("album"), "empty": ""]
    for number in 0..<500 { tree["f\(number)"] = .random(2000, seed: UInt64(number)) }
    let rig = try Rig(tree)
    let disk = StepCounter()
    defer { rig.remove() }
    let items = try rig.items()
    let sharing = try await rig.share(items, disk: disk)
    #expect(sharing.attempt.codes == [nil, nil])
    #expect(sharing.sender.delivered == items.map(\.id) && sharing.receiver.delivered == items.map(\.id))
    #expect(sharing.receiver.outcomes[Rig.id("f7")]?.paths == [rig.inboxPath.appending("f7")])
    #expect(sharing.sender.outcomes[Rig.id("f7")]?.bytes == 2000)
    #expect(try rig.visible == tree && rig.staged == [:])
    #expect(disk[.record] < 50)
  }

  @Test func smallItemsAreDeliveredWhileALargeOneIsStillOnItsWay() async throws {
    let rig = try Rig(mixed)
    let sending = Transfer()
    defer { rig.remove() }
    let receiving = Transfer()
    async let sharing = rig.share(
      rig.items(), over: midway { sending.pause() }, sending: sending, receiving: receiving)
    try await waitUntil("the pause to show") { receiving.isPausedByPeer }
    try await waitUntil("the small items") { (try? rig.visible) == ["a": "small", "z": "small"] }
    sending.resume()
    #expect(try await sharing.sender.delivered == ["a", "z", "film", "trilogy"].map(Rig.id))
    #expect(!receiving.isPausedByPeer)
  }

  @Test func aReceiverThatTakesOneFileTakesTheFirstAndPutsOffTheRest() async throws {
    let rig = try Rig(["a/inner": "folder", "b": "first", "c": "second"])
    let link = MemoryLink()
    let events = Locked<[ItemEvent<Receipt>]>([])
    let written = Locked<[UInt8]>([])
    let items = try OutgoingItems(rig.items()) { new in events.withLock { $0 += new } }
    let sending = Transfer()
    let sender = Sender(items, options: SendOptions(), transfer: sending)
    async let sent = sender.run(on: TransferChannel(link.sender, peer: Rig.bob))
    let offer = try await link.offer()
    await offer.reportAsking()
    try await waitUntil("the question to show") { sending.isPeerAsking }
    try await offer.accept { data in written.withLock { $0 += data } }
    _ = try? await sent
    #expect(written.withLock { $0 } == Array("first".utf8) && !sending.isPeerAsking)
    #expect(events.withLock { $0.delivered } == [Rig.id("b")])
    #expect(
      events.withLock { $0.failures.mapValues(\.code) } == [
        Rig.id("a"): .interrupted, Rig.id("c"): .interrupted,
      ])
  }

  @Test func itemsOfOneNameBothArrive() async throws {
    let rig = try Rig(["one/x": "first", "two/x": "second"])
    let sharing = try await rig.share([rig.item("two/x"), rig.item("one/x")])
    #expect(try rig.visible == ["x": "second", "x (1)": "first"])
    #expect(sharing.sender.outcomes[Rig.id("one/x")]?.renamed.map(\.newName) == ["x (1)"])
  }

  @Test(arguments: ["a", "film"], [true, false])
  func anItemThatChangedOrWentHoldsUpNoOther(item: String, isDeleted: Bool) async throws {
    let name = LocalPath(item)
    let rig = try Rig(mixed)
    defer { rig.remove() }
    let items = try rig.items()
    let source = try Directory(at: rig.source)
    if isDeleted {
      try source.remove(name.bytes)
    } else {
      try source.setModified(FileTime(seconds: 9), of: name.bytes)
    }
    let sharing = try await rig.share(items)
    #expect(sharing.sender.failures.mapValues(\.code) == [Rig.id(name): .sourceChanged])
    #expect(sharing.receiver.failures.mapValues(\.code) == [Rig.id(name): .sourceChanged])
    #expect(try rig.visible.items == mixed.items.filter { $0.key != name })
  }

  @Test func whicheverReadFailsOnlyItsItemIsLost() async throws {
    let tree: Tree = ["a": .random(1000), "b/c": .random(300_000), "d": .random(1000, seed: 2)]
    var failures = 0
    for step in 0... {
      let rig = try Rig(tree)
      defer { rig.remove() }
      let disk = try FaultyDisk(rig.source, .inputOutput, atStep: step)
      guard let items = try? ["a", "b", "d"].map({ try rig.item($0, observer: disk) }) else { continue }
      let sharing = try await rig.share(items)
      guard disk.hasFired else { break }
      #expect(
        sharing.sender.failures.values.map(\.code) == [.sourceUnreadable]
          && sharing.sender.delivered.count == 2)
      #expect(try rig.visible.roots.count == 2)
      #expect(try rig.visible.items.allSatisfy { tree[$0.key] == $0.value })
      failures += 1
    }
    #expect(failures > 5)
  }

  @Test(arguments: [0, 1], [true, false])
  func anItemWithdrawnByEitherSideHoldsUpNoOther(side: Int, isCancelled: Bool) async throws {
    var rig = try Rig(mixed)
    defer { rig.remove() }
    rig.sendOptions.limit = RateLimit(bytesPerSecond: 20 << 20)
    let transfers = [Transfer(), Transfer()]
    let film = Rig.id("film")
    let link = midway {
      isCancelled ? transfers[side].cancel(item: film) : transfers[side].postpone(item: film)
    }
    let sharing = try await rig.share(rig.items(), over: link, sending: transfers[0], receiving: transfers[1])
    let expected: [ResourceID: NearbyError.Code] = [film: isCancelled ? .cancelled : .interrupted]
    #expect(sharing.sender.failures.mapValues(\.code) == expected)
    #expect(sharing.receiver.failures.mapValues(\.code) == expected)
    #expect(try rig.visible.items == mixed.items.filter { $0.key != "film" })
    #expect(try (rig.staged == [:]) == isCancelled)
    #expect(link.bytes < 2 * Self.size)
  }

  @Test func anItemInFlightCanBeCancelledDuringAPause() async throws {
    let rig = try Rig(mixed)
    let sending = Transfer()
    let events = Locked<[ItemEvent<Receipt>]>([])
    defer { rig.remove() }
    let link = midway { sending.pause() }
    let items = try OutgoingItems(rig.items()) { new in events.withLock { $0 += new } }
    async let sent = Sender(items, options: SendOptions(), transfer: sending).run(
      on: TransferChannel(link.sender, peer: Rig.bob))
    async let arrival = link.offer().accept(into: rig.inbox())
    try await waitUntil("the pause") { sending.isPaused }
    sending.cancel(item: Rig.id("film"))
    try await waitUntil("the cancellation") {
      events.withLock { $0.failures[Rig.id("film")] }?.code == .cancelled
    }
    sending.resume()
    #expect(try await arrival.skipped.map(\.path) == ["film"])
    _ = try? await sent
    #expect(try Set(rig.visible.roots) == ["a", "trilogy", "z"])
  }

  @Test func anItemThatDoesNotFitHoldsUpNoOther() async throws {
    let scratch = try Scratch(capacity: 16 << 20)
    defer { withExtendedLifetime(scratch) {} }
    let rig = try Rig(["a": "small", "film": .random(Self.size), "z": .random(2 << 20)], in: scratch)
    let sharing = try await rig.share(rig.items())
    #expect(sharing.sender.failures.mapValues(\.code) == [Rig.id("film"): .noSpace])
    #expect(try Set(rig.visible.roots) == ["a", "z"])
  }

  @Test(arguments: [0, 1]) func afterACancellationBothSidesAgreeOnWhatArrived(side: Int) async throws {
    var tree: Tree = [:]
    for number in 0..<12 { tree["f\(number)"] = .random(60_000, seed: UInt64(number)) }
    for records in 4..<24 {
      let rig = try Rig(tree)
      let transfers = [Transfer(), Transfer()]
      let count = Locked(0)
      defer { rig.remove() }
      let link = MemoryLink { _, _ in
        if count.withLock({ exchange(&$0, with: $0 + 1) }) == records { transfers[side].cancel() }
      }
      let sharing = try await rig.share(
        rig.items(), over: link, sending: transfers[0], receiving: transfers[1])
      #expect(sharing.sender.delivered == sharing.receiver.delivered, "after \(records) records")
      #expect(try Set(rig.visible.roots.map(Rig.id)) == Set(sharing.sender.delivered))
      #expect(try rig.staged == [:])
    }
  }

  @Test(arguments: [true, false])
  func eachItemArrivesOnceHoweverItIsRegroupedAndThoughArrivalsAreTakenAway(isAlone: Bool) async throws {
    let tree = Scenario.shared.offered
    for step in 0... {
      let rig = try Rig(tree)
      defer { rig.remove() }
      var taken: [LocalPath] = []
      func takeArrivals() throws {
        let visible = try rig.visible
        #expect(visible.items.allSatisfy { tree[$0.key] == $0.value })
        taken += visible.roots
        for root in visible.roots { try Directory(at: rig.inboxPath).removeTree(root.bytes) }
      }
      let disk = try FaultyDisk(rig.inboxPath, .kill, atStep: step)
      _ = try await rig.share(rig.items(), disk: disk)
      for group in try rig.items().reversed().batches(of: isAlone ? 1 : 4) {
        try takeArrivals()
        let attempt = isAlone ? try await rig.attempt(group[0]) : try await rig.share(group).attempt
        #expect(attempt.codes == [nil, nil], "step \(step)")
      }
      try takeArrivals()
      #expect(taken.map(\.description).sorted() == tree.roots.map(\.description).sorted(), "step \(step)")
      guard disk.hasFired else { break }
    }
  }

  @Test func aCutAtAnyRecordReportsWhatArrivedAndDoublesNothing() async throws {
    for records in 0... {
      let rig = try Scenario.shared.makeRig()
      defer { rig.remove() }
      let link = MemoryLink(cutAfter: records)
      let first = try await rig.share(rig.items(), over: link)
      let second = try await rig.share(rig.items())
      let fresh = (first.receiver + second.receiver).filter {
        if case .delivered(_, let arrival) = $0 { !arrival.isRepeat } else { false }
      }
      #expect(fresh.count == 6 && second.sender.delivered.count == 6)
      #expect(try rig.visible == Scenario.shared.after && rig.staged == [:])
      guard link.wasCut else { break }
    }
  }

  @Test func aPartialAndItsConsentCarryOverBetweenGroupings() async throws {
    let rig = try Rig(mixed)
    defer { rig.remove() }
    _ = try await rig.attempt(rig.item("film"), over: MemoryLink(cutAfter: 38))
    let link = MemoryLink()
    let inbox = try await rig.inbox()
    let items = try OutgoingItems([rig.item("a"), rig.item("film")]) { _ in }
    let sender = Sender(items, options: SendOptions(), transfer: Transfer())
    async let sent = sender.run(on: TransferChannel(link.sender, peer: Rig.bob))
    let offer = try await link.offer()
    #expect(await inbox.acceptedItems(of: offer) == [Rig.id("film")])
    #expect(await !inbox.hasAccepted(offer))
    #expect(try await offer.accept(into: inbox).paths.map(\.name) == [Array("a".utf8), Array("film".utf8)])
    _ = try await sent
    #expect(link.bytes < Self.size * 3 / 4)
    #expect(try rig.visible["film"] == mixed["film"])
  }
}
