import NearbyWire
import Testing

@Suite struct UnsentLimitTests {
  /// The limits that a link carrying each rate, in bytes a millisecond, for a tenth of a second leads to.
  private func limits(_ rates: [Int]) -> [Int] {
    var unsentLimit = UnsentLimit()
    return rates.flatMap { repeatElement($0, count: 100) }.enumerated().compactMap { time, bytes in
      unsentLimit.noteSent(bytes, now: .milliseconds(time + 1))
    }
  }

  @Test func aSlowLinkKeepsTheShortQueue() {
    #expect(limits([12_500]).isEmpty)
  }

  @Test func theQueueFollowsTheLinkWithinItsBounds() {
    #expect(limits([125_000, 5_000_000, 0]) == [625_000, 2 << 20, 256 << 10])
  }
}
