import FerryHome
import FerryTestSupport
import Nearby
import NearbyResources
import Testing

@testable import FerryKit

struct OutboxSchedulerTests {
  let bob = World.bob
  let carol = World.carol

  private func names(_ range: Range<Int>, _ stem: String = "f") -> [String] { range.map { "\(stem)\($0)" } }

  // MARK: Gathering

  @Test func eachLoneFileLeavesAfterItsSettleTimeAndThenNothingIsLeftToDo() {
    let world = World()
    for name in names(0..<20) {
      world.write([name], isOpen: true)
      world.write([name])
      world.wait(.milliseconds(60))
    }
    #expect(world.offers.map(\.time) == (0..<20).map { .milliseconds($0 * 60 + ($0 == 0 ? 15 : 40)) })
    world.wait(.seconds(6))
    #expect(
      world.sender.run?.deadline == nil && world.sender.records.isEmpty && world.sender.sent.count == 20)
  }

  @Test func aWrittenFileStaysInTheOutboxWhileItsWriterMayReopenIt() {
    let world = World()
    world.write(["log"])
    world.wait(.milliseconds(450))
    #expect(world.offers.count == 1 && world.sentNames.isEmpty)
    world.write(["log"], bytes: 20)
    world.wait(.seconds(5))
    #expect(world.offers.map(\.names) == [["log"], ["log"]] && world.sentNames == ["log"])
  }

  @Test func onlyTheFirstFileOfASlowLoopGoesAlone() {
    let world = World()
    for name in names(0..<100) {
      world.write([name])
      world.wait(.milliseconds(30))
    }
    world.wait(.milliseconds(100))
    #expect(world.offers.map(\.names) == [["f0"], names(1..<100)])
  }

  @Test(arguments: [
    (writing: 1, pause: 0), (writing: 12, pause: 2), (writing: 300, pause: 1), (writing: 1, pause: 10),
  ])
  func oneCopyOfManyFilesIsOneOffer(milliseconds: (writing: Int, pause: Int)) {
    let world = World()
    let all = names(0..<min(600, 9000 / (milliseconds.writing + milliseconds.pause)))
    for name in all {
      world.write([name], isOpen: true)
      world.wait(.milliseconds(milliseconds.writing))
      world.write([name], bytes: 5 << 20)
      world.wait(.milliseconds(milliseconds.pause))
    }
    world.wait(.milliseconds(100))
    #expect(world.offers.map(\.names) == [all])
  }

  @Test func filesThatNeverStopComingStillLeave() {
    let world = World()
    for name in names(0..<1000) {
      world.write([name])
      world.wait(.milliseconds(25))
    }
    #expect(world.offers.count == 3 && world.sender.sent.count > 790)
  }

  @Test func whatGatheredWhileADeviceWasAwayIsOneOffer() {
    let world = World()
    world.absent = [bob.id]
    for name in names(0..<5) {
      world.write([name])
      world.wait(.seconds(60))
    }
    world.absent = []
    world.wait(.zero)
    #expect(world.offers.map(\.names) == [names(0..<5)])
  }

  @Test func aSmallFileWaitsForNoLargeOneNorForAQueueOfThem() {
    let world = World()
    world.answersAtOnce = false
    for round in 0..<20 {
      world.write(names(0..<30, "film\(round)-"), bytes: 1 << 30)
      world.write(names(0..<30, "photo\(round)-"), bytes: 5 << 20)
      world.wait(.seconds(2))
    }
    world.write(["still being copied"], isOpen: true)
    world.wait(.milliseconds(500))
    world.write(["note"])
    world.wait(.milliseconds(50))
    #expect(world.offers.last?.names == ["note"])
  }

  @Test func eachItemMovesOnItsOwnAcknowledgementAndIsCounted() {
    let world = World()
    world.answersAtOnce = false
    world.write(names(0..<4))
    world.wait(.seconds(1))
    world.answer(0, count: 1)
    #expect(world.sentNames == ["f0"])
    func totals() -> [[Int64?]] {
      world.table.drops.map { $0.value.status(of: $0.key, with: bob, at: world.now) }.map {
        [Int64($0.items), Int64($0.itemsDone), $0.bytes, $0.total]
      }
    }
    #expect(totals() == [[4, 1, 10, 40]])
    world.answer(0, count: 1, with: .declined)
    world.answer(0)
    #expect(world.sentNames == ["f0", "f2", "f3"] && world.held == ["f1"])
    #expect(totals() == [[3, 3, 30, 30]])
  }

  @Test func anItemTakesLittleMemoryAndALongQueueGoesInBoundedOffers() {
    #expect(MemoryLayout<OutboxItem>.stride <= 320)
    let world = World()
    world.answersAtOnce = false
    world.absent = [bob.id]
    world.write(names(0..<17_000))
    world.wait(.seconds(1))
    world.absent = []
    world.wait(.zero)
    #expect(world.offers.map(\.names.count) == [5000])
    world.answer(0)
    #expect(world.offers.last?.names == names(5000..<10_000))
  }

  @Test func anOfferTakesOnlyTheRoomThatThoseUnderWayLeave() {
    let world = World()
    world.answersAtOnce = false
    for drop in [0..<3000, 3000..<9000] {
      world.write(names(drop))
      world.wait(.seconds(2))
    }
    let offered = world.offers.reduce(0) { $0 + $1.names.count }
    #expect((QueueLimits.itemsUnderWay...QueueLimits.itemsUnderWay + QueueLimits.fewItems).contains(offered))
  }

  @Test func aTrustedDeviceGetsALongDropWhileItGoesOn() {
    let world = World()
    for name in names(0..<1500) {
      world.write([name])
      world.wait(.milliseconds(1))
    }
    #expect(world.offers.map(\.names) == [names(0..<1000)])
  }

  @Test func aLongListFoundAtTheStartIsOneOfferHoweverSlowTheDiskAndOneRefusalIsOneNotice() {
    let world = World()
    world.answersAtOnce = false
    world.worksAtOnce = false
    world.write(names(0..<3000))
    world.restart()
    while let run = world.sender.run, !run.diskWork.isEmpty {
      world.wait(.seconds(1))
      run.workOnce()
      world.settle()
    }
    #expect(world.offers.map(\.names.count) == [3000])
    world.answer(0, with: .declined)
    #expect(
      world.sender.notices == ["3000 items stay in the outbox (no). `ferry resume --to bob` tries again."])
  }

  @Test(arguments: [true, false])
  func aQueuedSourceCountsAsGoneOnlyAtItsTurn(comesBack: Bool) throws {
    let world = World()
    let order = SendOrder(key: "far", source: "/far", name: Array("far".utf8))
    var record = world.table.makeRecord(
      of: ResourceID(), in: Flow(device: bob.id, direction: .outgoing), named: "far", origin: .send(order))
    record.wish = .pause
    let path = try #require(record.item)
    world.sender.command { $0.insert(record, saving: .durably) }
    world.sender.run?.handle(.noticed([ItemNotice(queued: path, isFolder: false)]))
    world.wait(.seconds(60))
    #expect(world.sender.history.isEmpty && world.offers.isEmpty)
    #expect(world.sender.records[record.id]?.record.wish == .pause)
    if comesBack { world.sender.files[path] = .init(version: 1, bytes: 1) }
    world.steer(.resume, .names([record.id.description]))
    world.wait(.seconds(20))
    #expect(world.sender.history.map(\.outcome) == [comesBack ? .delivered : .failed])
    #expect(
      world[bob].inbox.count == (comesBack ? 1 : 0) && world.sender.sent.isEmpty
        && world.sender.records.isEmpty)
  }

  // MARK: Steering

  @Test func aPauseCoversNewDropsAndARestartAndLiftingItRevivesNothing() {
    let world = World()
    world.absent = [bob.id]
    world.write(["a", "b", "c.jpg", "d.jpg"])
    world.steer(.cancel, named: "c.jpg", "d.jpg")
    world.steer(.pause, .all)
    world.absent = []
    world.write(["e"])
    world.wait(.seconds(60))
    world.restart()
    world.wait(.seconds(60))
    #expect(world.offers.isEmpty)
    world.steer(.resume, .all)
    #expect(world.sentNames == ["a", "b", "e"] && world.held == ["c.jpg", "d.jpg"])
    world.steer(.resume, named: "c.jpg")
    #expect(world.held == ["d.jpg"] && world.sender.sent.count == 4)
  }

  @Test func oneDevicesQueueCanBePausedOrCancelledAlone() {
    let world = World([bob, carol])
    world.steer(.pause, .device(bob.id))
    world.write(["@all/news", "@carol/hers"])
    world.wait(.seconds(1))
    #expect(world.sentNames == ["@carol/hers"] && world[bob].inbox.isEmpty)
    world.steer(.cancel, .device(bob.id))
    world.steer(.resume, .device(bob.id))
    #expect(world.held == ["@all/news"])
    world.steer(.retry, .device(carol.id))
    #expect(world.held == ["@all/news"])
    world.steer(.retry, .device(bob.id))
    #expect(world.sender.sent.count == 2 && world[carol].inbox.count == 2)
  }

  @Test func aLargeItemForSeveralDevicesHasTheSameOfferForEach() {
    let world = World([bob, carol])
    world.answersAtOnce = false
    world.write(["@bob/note"])
    world.write(["@bob/his", "@all/film", "@all/sequel"], bytes: 20 << 20)
    world.wait(.seconds(1))
    let shared = world.offers.filter { $0.names.contains { $0.hasPrefix("@all") } }
    #expect(
      shared.map(\.names).sorted { $0[0] < $1[0] } == [
        ["@all/film"], ["@all/film"], ["@all/sequel"], ["@all/sequel"],
      ])
    #expect(world.offers.flatMap(\.names).count == 6)
  }

  @Test func whatArrivesDespiteACancelMovesToSent() {
    let world = World()
    world.answersAtOnce = false
    world.write(names(0..<3))
    world.wait(.seconds(1))
    let first = world.offers[0].items[0]
    world[bob].journal[first.resource] = (first.version, isCommitted: true)
    world.steer(.cancel, .all)
    #expect(world.sender.run?.halts.map(\.halt) == [.cancel, .cancel, .cancel])
    world.answer(0, count: 1)
    world.answer(0, count: 1, with: .cancelled)
    world.answer(0, with: .putOff)
    #expect(world.sentNames == ["f0"] && world.held == ["f1", "f2"] && world.offers.count == 1)
  }

  @Test func firstPutsItemsAtTheFrontAlsoOutOfARunningOffer() {
    let world = World()
    world.answersAtOnce = false
    world.absent = [bob.id]
    world.write(["a", "b"])
    world.write(["film"], bytes: 1 << 30)
    world.wait(.seconds(1))
    world.steer(.first, named: "film", "b")
    world.absent = []
    world.wait(.zero)
    #expect(world.offers.map(\.names) == [["film", "b", "a"]])
    world.answer(0, count: 2)
    world.steer(.first, named: "a")
    #expect(world.sender.run?.halts.map { "\($0.name) \($0.halt)" } == ["a postpone"])
    world.answer(0)
    world.wait(.milliseconds(100))
    #expect(world.offers.last?.names == ["a"])
  }

  @Test func anItemKeepsItsDeviceWhenOthersComeOrItIsRenamed() {
    let world = World()
    world.absent = [bob.id]
    world.write(["loose", "@bob/named", "replaced"])
    world.wait(.seconds(6))
    let devices = [World.device("bob", as: "robert"), carol]
    world.changeDevices(to: devices)
    world.sender.files[World.path("replaced")]?.version = 99
    world.absent = []
    world.restart()
    world.wait(.seconds(1))
    #expect(world.sentNames == ["@bob/named", "loose", "replaced"] && world[bob].inbox.count == 3)
  }

  @Test func aKillRightAfterOneDeviceHasBegunDropsNoOther() {
    let world = World([bob, carol])
    world.absent = [carol.id]
    world.write(["@all/film"], bytes: 20 << 20)
    world.wait(.seconds(1))
    world.restart()
    world.wait(.seconds(60))
    #expect(world[bob].inbox.count == 1 && world.sentNames.isEmpty)
    world.absent = []
    world.wait(.seconds(60))
    #expect(world[carol].inbox.count == 1 && world.sentNames == ["@all/film"])
  }

  @Test func aDeletedItemIsCancelledAndAChangedOneOnlyInterrupted() {
    let world = World()
    world.answersAtOnce = false
    world.write(["deleted", "changed"])
    world.wait(.seconds(1))
    world.delete("deleted")
    world.write(["changed"])
    #expect(world.sender.run?.halts.map(\.halt) == [.cancel, .postpone])
  }

  @Test func choosingAnotherDeviceReaddressesOnlyTheLooseItemsThatWait() {
    let world = World([bob, carol])
    world.absent = [bob.id]
    world.changeDevices(to: [bob])
    world.write(["loose", "@bob/named"])
    world.changeDevices(to: [bob, carol])
    world.sender.run?.handle(.resolved(.destination(Destination(device: carol))))
    world.sender.command { _ in world.sender.run?.scheduler.addressing.overruleLooseItems() }
    world.wait(.seconds(1))
    #expect(world.sentNames == ["loose"] && world[carol].inbox.count == 1)
  }

  // MARK: Properties

  /// With several devices, refusals, full disks and changes of trust, Sent gets only what each device has, and in the
  /// end it gets everything.
  @Test(arguments: 1...40 as ClosedRange<UInt64>)
  func nothingIsLostOrStranded(seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    let world = World([bob, carol])
    defer { world.end() }
    world.random = random
    world.isShuffled = true
    world.answersAtOnce = false
    let paths = ["@bob", "@carol", "@all"].flatMap { folder in names(0..<4, folder + "/f") }.map(World.path)
    let errors: [NearbyError?] = [nil, nil, nil, .declined, .full, .putOff, .changed]
    let actions: [SteeringAction] = [.pause, .resume, .resume, .retry, .cancel, .first]
    for _ in 0..<400 {
      let path = paths.randomElement(using: &random)!
      let device = [bob, carol].randomElement(using: &random)!.id
      switch Int.random(in: 0..<40, using: &random) {
      case 0..<6:
        world.sender.write(
          [path], bytes: 1 << Int.random(in: 0..<30, using: &random), isOpen: random.next() % 5 == 0)
      case 6: world.sender.delete(path)
      case 7: world.absent.formSymmetricDifference([device])
      case 8..<11:
        let ids = world.table.rows(of: path).map(\.record.id.description)
        world.steer(
          actions.randomElement(using: &random)!,
          [.all, .device(device), .names(ids)].randomElement(using: &random)!)
      case 11 where seed % 2 == 0: world.restart()
      case 12: world.changeDevices(to: random.next() % 2 == 0 ? [bob] : [bob, carol])
      case 13..<22: for _ in 0..<10 { world.step() }
      case 22..<30:
        let offer = world.offers.filter { !$0.outgoing.open.isEmpty }.randomElement(using: &random)
        offer?.answer(count: 1, with: errors.randomElement(using: &random)!)
      default: world.leap(.milliseconds(Int.random(in: 0..<700, using: &random)))
      }
      let underWay = world.table.rows.values.count { $0.share != nil }
      #expect(world.table.drops.values.reduce(0) { $0 + $1.openCount } == underWay)
    }
    world.answersAtOnce = true
    world.absent = []
    for offer in world.offers { offer.answer(count: .max, with: nil) }
    world.changeDevices(to: [bob, carol])
    world.write(world.sender.files.filter(\.value.isOpen).map(\.key.description).sorted())
    for action in [SteeringAction.resume, .retry, .retry] {
      world.steer(action, .all)
      world.wait(.seconds(60))
    }
    #expect(world.faults == [] && world.table.rows.values.map(\.record.summary) == [])
    #expect(world.sender.files.isEmpty && world.sender.records.isEmpty)
    #expect(world.sender.run?.scheduler.items.keys.isEmpty == true)
    #expect(world.sender.run?.deadline == nil && world.sender.sent.count > 3)
    for (_, version, devices) in world.sender.sent {
      let holders = world.receivers.filter { $0.inbox.contains { $0.version == version } }.map(\.id)
      #expect(!devices.isEmpty && devices.allSatisfy(holders.contains))
    }
    #expect(!world[bob].inbox.contains { $0.path.description.hasPrefix("@carol") })
  }

  @Test(arguments: 1...5 as ClosedRange<UInt64>)
  func aHeapGivesItsElementsBackInOrder(seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    var heap = Heap<Int, Int>()
    let ranks = (0..<300).map { _ in Int.random(in: 0..<100, using: &random) }
    for rank in ranks { heap.insert(rank, rank: rank) }
    if seed % 2 == 0 { heap.keep { $0 != 7 } }
    #expect(ranks.compactMap { _ in heap.popLowest() } == ranks.filter { seed % 2 != 0 || $0 != 7 }.sorted())
  }
}
