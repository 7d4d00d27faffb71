import NearbyWire
import Testing

struct CompressionGovernorTests {
  /// Content bytes a second that each level compresses, and the share of the size that it leaves.
  private static let codec: [Int: (speed: Double, ratio: Double)] = [
    1: (500e6, 0.25), 3: (300e6, 0.22), 6: (100e6, 0.19), 12: (20e6, 0.17),
  ]

  /// Sends 2,000 chunks in virtual time and returns the level of each of the last thousand.
  private func levels(linkRate: Double, shrinks: Bool = true, mayStop: Bool = true) -> [Int?] {
    var governor = CompressionGovernor(levels: Self.codec.keys.sorted(), mayStop: mayStop)
    var now = 0.0
    var congested = 0.0
    let size = Double(ResourceLimits.chunkBytes)
    return (0..<2000).map { _ in
      let level = governor.nextLevel()
      let compressing = level.map { size / Self.codec[$0]!.speed } ?? 0
      let wire = shrinks ? size * (level.map { Self.codec[$0]!.ratio } ?? 1) : size
      now += max(compressing, wire / linkRate)
      if wire / linkRate > compressing { congested += wire / linkRate }
      governor.record(
        .init(
          contentBytes: Int(size), wireBytes: Int(wire), level: level, compressing: .seconds(compressing)),
        now: .seconds(now),
        congested: .seconds(congested))
      return level
    }.suffix(1000)
  }

  @Test(arguments: [(1e6, 12), (12.5e6, 6), (60e6, 3), (117e6, 1)])
  func aSlowerLinkGetsAHigherLevel(linkRate: Double, best: Int) {
    // The rest of the time goes to trying the neighbouring levels again.
    #expect(levels(linkRate: linkRate).count { $0 == best } > 900)
  }

  @Test func fillingTheBuffersDoesNotMakeASlowLinkLookFast() {
    var governor = CompressionGovernor(levels: [1, 3, 6], mayStop: true)
    var now = Duration.zero
    var congested = Duration.zero
    // Buffers take 40 kB a millisecond for 20 ms, and the link a quarter of that afterwards.
    for index in 0..<34 {
      let time = Duration.milliseconds(index < 20 ? 1 : 4)
      now += time
      if index >= 20 { congested += time }
      governor.record(
        .init(contentBytes: 240_000, wireBytes: 40_000, level: 3, compressing: .milliseconds(1)), now: now,
        congested: congested)
    }
    #expect(governor.nextLevel() == 6)
  }

  @Test func aLevelThatKeepsUpStaysAlthoughItsFirstChunksShrinkLess() {
    var governor = CompressionGovernor(levels: [1, 3, 6], mayStop: true)
    var now = Duration.zero
    let levels = (0..<200).map { _ in
      let level = governor.nextLevel()
      let wire = level == 6 ? 42_000 : 40_000
      now += .seconds(Double(wire) / 10e6)
      governor.record(
        .init(contentBytes: 240_000, wireBytes: wire, level: level, compressing: .milliseconds(1)), now: now,
        congested: now)
      return level
    }
    #expect(Set(levels.drop { $0 != 6 }) == [6])
  }

  @Test func aLinkFasterThanTheCodecGetsNoCompressionUnlessItIsDemanded() {
    #expect(Set(levels(linkRate: 2e9)) == [nil])
    #expect(Set(levels(linkRate: 2e9, mayStop: false)) == [1])
  }

  @Test func dataThatDoesNotShrinkIsOnlySampled() {
    #expect((1...100).contains(levels(linkRate: 12.5e6, shrinks: false).compactMap { $0 }.count))
  }
}
