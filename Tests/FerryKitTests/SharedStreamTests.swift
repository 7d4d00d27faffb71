import FoundationEssentials
import NearbyPlatform
import Testing

@testable import FerryKit

struct SharedStreamTests {
  @Test func everyReaderGetsEveryPieceAndOneThatLeavesHoldsUpNone() async throws {
    let pieces = Watched<ArraySlice<UInt8>>(ArraySlice(0..<200))
    let stream = SharedStream(readers: 3) { pieces.update { $0.popFirst() }.map { Data([$0]) } }
    async let first = stream.reader(0).reduce(into: [UInt8]()) { $0 += $1 }
    async let second = stream.reader(1).reduce(into: [UInt8]()) { $0 += $1 }
    for _ in 0..<5 { _ = try await stream.reader(2).next() }
    #expect(pieces.value.count >= 194, "the source is read no faster than the slowest reader")
    stream.reader(2).leave()
    #expect(try await [first, second] == [Array(0..<200), Array(0..<200)])
  }
}
