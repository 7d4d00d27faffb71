import NearbyWire
import Testing

struct LossGovernorTests {
  /// A link with 20 ms of round trip, on which every wanted connection is open at once.
  private struct Link {
    var governor = LossGovernor()
    private var resent = 0

    mutating func run(
      intervals: Int, losingEvery gap: Int? = 1, queue: Duration = .zero, window: Int = 10,
      hasBacklog: Bool = true
    ) {
      for interval in 0..<intervals {
        if let gap, interval % gap == 0 { resent += 1 }
        let readings = (0...governor.wanted).map { number in
          LossGovernor.Reading(
            roundTrip: .milliseconds(20) + queue, leastRoundTrip: .milliseconds(20), window: window,
            resentPackets: number == 0 ? resent : 0, hasBacklog: hasBacklog)
        }
        governor.note(readings)
      }
    }
  }

  @Test func steadyLossWithoutAQueueAddsConnectionsUpToTheLimit() {
    var link = Link()
    link.run(intervals: 5)
    #expect(link.governor.wanted > 8)
    link.run(intervals: 100)
    #expect(link.governor.wanted == LossGovernor.limit)
  }

  @Test func aLinkThatIsNotHeldBackByLossGetsNone() {
    let cases: [(inout Link) -> Void] = [
      { $0.run(intervals: 100, losingEvery: nil) },
      { $0.run(intervals: 100, losingEvery: 20) },
      { $0.run(intervals: 100, queue: .milliseconds(5)) },
      { $0.run(intervals: 100, window: 200) },
      { $0.run(intervals: 100, hasBacklog: false) },
    ]
    for run in cases {
      var link = Link()
      run(&link)
      #expect(link.governor.wanted == 0)
    }
  }

  @Test func theyAllCloseWhenAnotherProgramFillsTheLink() {
    var link = Link()
    link.run(intervals: 100)
    link.run(intervals: 1, queue: .milliseconds(10))
    #expect(link.governor.wanted == LossGovernor.limit)
    link.run(intervals: 10, queue: .milliseconds(10))
    #expect(link.governor.wanted == 0)
  }

  @Test func theyAllCloseWhenTheLossEnds() {
    var link = Link()
    link.run(intervals: 100)
    link.run(intervals: 30, losingEvery: nil)
    #expect(link.governor.wanted == 0)
  }
}
