import FerryTestSupport
import NearbyWire
import Testing

struct RangeSchedulerTests {
  private typealias Source = SourceSimulation.Source

  /// Fetches so many megabytes, which must come whole, in order and within the window.
  private func run(
    _ megabytes: Int64, from sources: [Source], _ prepare: (inout SourceSimulation) -> Void = { _ in }
  )
    -> SourceSimulation
  {
    var simulation = SourceSimulation(sources)
    prepare(&simulation)
    let isFinished = simulation.fetch([0..<megabytes * 1_000_000])
    #expect(isFinished && simulation.output == [0..<megabytes * 1_000_000])
    #expect(!simulation.brokeARule && simulation.mostWaiting <= SchedulerLimits.window)
    return simulation
  }

  @Test func aLoneSourceIsAskedOnceAndVouchesForEverything() {
    let result = run(100, from: [Source(100)])
    #expect(result.sources[0].requestCount == 1 && result.unvouched == [])
  }

  @Test(arguments: [[25.0, 25], [10, 100], [2, 12, 50], [40, 40, 40, 40]])
  func sourcesAddUpAndLittleIsSentTwice(rates: [Double]) {
    let total = rates.reduce(0, +)
    let result = run(Int64(total * 3), from: rates.map { Source($0) })
    #expect(result.seconds < 3.12)
    #expect(Double(result.sentBytes) < total * 3e6 * 1.02)
    #expect(Double(result.mostWaiting) < total * 1e6 * 0.2)
  }

  @Test(arguments: [0.01, 0.3, 3]) func aSlowSourceDoesNotDecideTheFinish(rate: Double) {
    #expect(run(1000, from: [Source(rate), Source(500)]).seconds < 2.15)
  }

  @Test func aDistantSourceIsKeptBusy() {
    let result = run(200, from: [Source(25), Source(25)]) { $0.sources[1].roundTrip = .milliseconds(60) }
    #expect(result.seconds < 4.4)
  }

  @Test func aSourceThatJoinsLateTakesOverWhatTheFirstWasAskedFor() {
    let result = run(230, from: [Source(10), Source(100, joins: 1)])
    #expect(result.seconds < 3.1 && result.sentBytes < 232_000_000)
  }

  @Test(arguments: [0, 1]) func aSourceThatFallsSilentCostsLittleMoreThanItsShare(number: Int) {
    let result = run(150, from: [Source(25), Source(25)]) { $0.sources[number].stalls = 2..<1000 }
    #expect(result.seconds < 4.2)
  }

  @Test func aSourceThatSlowsDownDoesNotFillTheWindow() {
    let result = run(150, from: [Source(25), Source(25)]) { $0.sources[0].slows = 1 }
    #expect(result.seconds < 5.1 && result.mostWaiting < 22_000_000)
  }

  @Test func aSilenceJustBeforeTheEndIsNotWaitedOut() {
    #expect(run(100, from: [Source(25), Source(25, stalls: 1.95..<1000)]).seconds < 2.4)
  }

  @Test func aSourceThatRecoversIsUsedAgain() {
    #expect(run(225, from: [Source(25), Source(25, stalls: 1..<2)]).seconds < 5.3)
    #expect(run(450, from: [Source(25), Source(25, stalls: 1..<9)]).seconds < 13.3)
  }

  @Test func whatADeadSourceBroughtWithoutItsDoneIsLeftToBeVouchedFor() {
    let result = run(100, from: [Source(25, dies: 1), Source(25, joins: 1)])
    #expect(result.seconds < 4.1)
    #expect(result.unvouched.count == 1 && (24_000_000...25_000_000).contains(result.unvouched.totalLength))
  }

  @Test func aLiarIsAskedNoMoreAndItsRangesGoToTheOthers() {
    let result = run(100, from: [Source(25), Source(25, lies: 1, isSender: false)])
    #expect(result.seconds < 3.1 && result.sources[1].sentBytes < 26_000_000)
    #expect(result.unvouched.totalLength > 20_000_000)
  }

  @Test func aSourceIsAskedOnlyForWhatItHas() {
    let result = run(
      100, from: [Source(10), Source(100, isSender: false, has: [0..<40_000_000, 50_000_000..<90_000_000])])
    #expect(result.sources[1].sentBytes > 65_000_000)
  }

  @Test func aSenderThatMayBeReplacedIsKeptBusyWithSmallRequests() {
    let result = run(20, from: [Source(5)]) { $0.scheduler.senderRole = .replaceable }
    #expect(result.sources[0].requestCount > 60 && result.seconds < 4.1)
  }

  @Test func aSenderThatStandsByIsNotAskedEvenWhileTheOthersAreSilent() {
    let result = run(50, from: [Source(100), Source(25, stalls: 1..<3, isSender: false)]) {
      $0.scheduler.senderRole = .standingBy
    }
    #expect(result.sources[0].requestCount == 0 && result.unvouched == [0..<50_000_000])
  }

  @Test func onlyTheBestLinkWorksUntilItFallsSilent() {
    let calm = run(500, from: [Source(40), Source(100)]) { $0.scheduler.usesOnlyBest = true }
    #expect(calm.sources[0].sentBytes < 25_000_000)
    let broken = run(300, from: [Source(40), Source(100, stalls: 2..<1000)]) {
      $0.scheduler.usesOnlyBest = true
    }
    #expect(broken.seconds < 5)
  }

  @Test func aSenderThatTakesOneRequestAtATimeGetsScatteredRangesInBatches() {
    let ranges = (0..<20_000).map { Int64($0) * 3000..<Int64($0) * 3000 + 1000 }
    var simulation = SourceSimulation([Source(100)])
    simulation.sources[0].traits.depth = 1
    simulation.fetch(ranges)
    #expect(simulation.output == ranges && !simulation.brokeARule && simulation.sources[0].requestCount == 3)
  }

  @Test(arguments: 0..<UInt64(25)) func anyMixOfSourcesBringsEachByteOnceAndInOrder(seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    func time() -> Double { .random(in: 0..<1, using: &random) }
    var simulation = SourceSimulation(
      [Source(10 + 30 * time(), stalls: 0.2..<0.2 + time())]
        + (0..<3).map { number in
          Source(
            0.1 + 60 * time() * time(), joins: time() / 2, stalls: time()..<1 + time(),
            dies: 0.5 + 2 * time(),
            lies: number == 0 ? time() : .infinity, isSender: number > 0)
        })
    for _ in 0..<3 {
      var ranges: [Range<Int64>] = []
      for _ in 0..<20 {
        let start = (ranges.last?.upperBound ?? 0) + .random(in: 1...500_000, using: &random)
        ranges.append(start..<start + .random(in: 1...1_500_000, using: &random))
      }
      let isFinished = simulation.fetch(ranges)
      #expect(isFinished && simulation.output == ranges && !simulation.brokeARule)
    }
  }
}

struct MessageNumberingTests {
  @Test func aLinkThatJoinsRepeatsTheLatestMessagesAndEachCountsOnce() {
    var sender = MessageNumbering()
    var receiver = MessageNumbering()
    for count in 0..<10_000 {
      let number = sender.send([UInt8(count % 256)])
      if count < 9998 { _ = receiver.hear(number) }
    }
    #expect(sender.latest.count < 3000)
    #expect(sender.latest.filter { receiver.hear($0.number) == .new }.map(\.message) == [[14], [15]])
    #expect(receiver.hear(10_001) == .early)
  }
}
