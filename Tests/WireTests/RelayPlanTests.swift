import NearbyWire
import Testing

struct RelayPlanTests {
  private static let long = Double(240 << 20)

  private func run(
    size: Double = long, without odd: Int? = nil, _ change: (inout [RelaySimulation.Receiver]) -> Void
  )
    -> RelaySimulation
  {
    var world = RelaySimulation(change: change)
    world.size = size
    return world.run(without: odd)
  }

  @Test(arguments: [(2, 48), (8, 48), (16, 480)])
  func equalReceiversTakeLittleMoreThanOne(count: Int, mebibytes: Int) {
    var world = RelaySimulation(count)
    world.size = Double(mebibytes << 20)
    world = world.run()
    #expect(world.ratio() < 1.2 && world.copies < 1.15)
  }

  @Test(arguments: [0, 1, 4, 7])
  func aSlowReceiverCostsTheRestLittle(place: Int) {
    let world = run(without: place) { $0[place].downlink = 1.5e6 }
    #expect(world.ratio(without: place) < 1.35)
    #expect(world.receivers[place].held > world.now * 1.5e6 * 0.85)
  }

  @Test(arguments: [0, 3, 6])
  func oneThatSendsSlowlyGoesToTheEnd(place: Int) {
    #expect(run { $0[place].uplink = 1e6 }.ratio() < 1.35)
  }

  @Test(arguments: [0, 1, 4, 7])
  func oneThatFreezesCostsTheRestLittle(place: Int) {
    #expect(run(without: place) { $0[place].freezesAt = 3 }.ratio(without: place) < 1.2)
  }

  @Test(arguments: [0, 4, 7])
  func oneThatCannotBeReachedCostsOneCopy(place: Int) {
    let world = run { $0[place].isReachable = false }
    #expect(world.ratio(without: place) < 1.35 && world.copies < 2.2)
  }

  @Test func oneThatTakesNoPartCostsOneCopy() {
    let world = run { $0[2].part = .none }
    #expect(world.ratio(without: 2) < 1.25 && world.ratio() < 2.15 && world.copies < 2.15)
  }

  @Test func oneThatTakesNoPartIsNotHeldBackForNothing() {
    var world = RelaySimulation { $0[2].part = .none }
    world.uplink = 24e6
    world.size = Self.long
    #expect(world.run().receivers[2].finishedAt! < Self.long / 12e6 * 1.2)
  }

  @Test func receiversThatCannotReachEachOtherTakeNoLongerThanADirectSend() {
    let world = run(size: 48 * 1_048_576) { for id in $0.indices { $0[id].isReachable = false } }
    #expect(world.ratio() < 8.1)
  }

  @Test(arguments: [0, 4])
  func aLiarOnlyDraws(place: Int) {
    let world = run { $0[place].lies = true }
    #expect(world.ratio() < 1.2 && world.copies < 1.15)
  }

  @Test func aLatecomerCostsNoCopy() {
    let world = run { $0[7].joinsAt = 2 }
    #expect(world.ratio(without: 7) < 1.15 && world.copies < 1.25)
  }

  @Test func receiversThatResumeAtDifferentPlacesFormAChainAgain() {
    let world = run { for id in $0.indices { $0[id].kept = Self.long / 2 - Double(id << 18) } }
    #expect(world.ratio() < 0.65)
  }

  @Test(arguments: [6e6, 25e6])
  func onSharedAirTheChainGivesWay(rate: Double) {
    var world = RelaySimulation {
      for id in $0.indices {
        $0[id].uplink = 1e9
        $0[id].downlink = 1e9
      }
    }
    world.uplink = 100e6
    world.air = rate
    world = world.run()
    #expect(world.receivers.map { $0.finishedAt! }.max()! < world.size * 8 / rate * 1.1)
  }

  @Test(arguments: [2, 3, 8])
  func aTrialThatWasMisledIsSoonCorrected(count: Int) {
    var world = RelaySimulation(count)
    world.size = Self.long / 2
    world.hiccup = 0..<1
    #expect(world.run().copies < 1.3)
  }

  @Test func aVerySlowSenderStillUploadsAboutOnce() {
    var world = RelaySimulation()
    world.uplink = 0.2e6
    world.size = Double(24 << 20)
    #expect(world.run().copies < 1.4)
  }

  @Test func onlyReceiversOfTheSameContentAreJoined() {
    var plan = RelayPlan()
    for id in 0..<4 {
      plan.join(id, content: UInt128(id % 2), total: 100, held: 0, part: .drawsAndPasses, at: .zero)
    }
    #expect(plan.hops.map { [$0.upstream, $0.downstream] } == [[0, 2], [1, 3]])
  }

  @Test(arguments: [(Int64(0), [[1, 0]]), (1 << 20, [[0, 1]])])
  func oneThatHasBegunLeadsUnlessAnotherIsAhead(held: Int64, hops: [[Int]]) {
    var plan = RelayPlan()
    plan.join(0, content: 1, total: 1 << 30, held: 0, part: .drawsAndPasses, at: .zero)
    plan.note(held: held, by: 0, at: .zero)
    plan.join(1, content: 1, total: 1 << 30, held: 0, part: .drawsAndPasses, hasBegun: true, at: .zero)
    #expect(plan.hops.map { [$0.upstream, $0.downstream] } == hops)
  }

  @Test func nothingIsTriedWhileAnOrderIsOnItsWay() {
    var plan = RelayPlan()
    for id in 0..<2 { plan.join(id, content: 1, total: 1 << 30, held: 0, part: .drawsAndPasses, at: .zero) }
    let hops = plan.hops
    for tick in 1..<100 {
      for id in 0..<2 { plan.note(held: Int64(tick << 18), by: id, at: RelayPlan.interval * tick) }
      plan.review(at: RelayPlan.interval * tick)
      #expect(plan.hops == hops)
    }
  }

  @Test func aPausedReceiverIsBypassedAtOnce() {
    var plan = RelayPlan()
    for id in 0..<3 { plan.join(id, content: 1, total: 100, held: 0, part: .drawsAndPasses, at: .zero) }
    plan.note(isPaused: true, 1, at: .zero)
    #expect(plan.hops.map { [$0.upstream, $0.downstream] } == [[0, 2]])
  }
}
