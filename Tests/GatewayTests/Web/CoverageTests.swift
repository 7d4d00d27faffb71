import Testing

@testable import FerryGateways

struct BodyCoverageTests {
  @Test(arguments: [300, BodyCoverage.maxPieces + 50])
  func scatteredRangesKeepNoLaterDownloadFromCounting(count: Int) {
    let length = Int64(count) * 2
    var coverage = BodyCoverage()
    for start in stride(from: 0, to: length, by: 2) {
      coverage.record(.acknowledged, of: start..<start + 1, length: length)
    }
    #expect(!coverage.isComplete)
    var filled = coverage
    for start in stride(from: 1, to: length, by: 2) {
      filled.record(.acknowledged, of: start..<start + 1, length: length)
    }
    #expect(filled.isComplete == (count <= BodyCoverage.maxPieces))
    coverage.record(.acknowledged, of: 0..<length, length: length)
    #expect(coverage.isComplete)
  }

  @Test func overlappingRangesCountEachByteOnce() {
    var coverage = BodyCoverage()
    coverage.advance(0..<100, to: 60)
    coverage.advance(50..<100, to: 70)
    #expect(coverage.bytesSent == 70)
    coverage.record(.stopped(at: 100), of: 0..<100, length: 100)
    #expect(!coverage.isComplete)
    coverage.record(.acknowledged, of: 50..<100, length: 100)
    #expect(coverage.isComplete)
  }
}
