import FerryTestSupport
import Testing

/// A moment of blind fuzzing in every run. It also keeps the samples that `make fuzz` starts from valid.
@Suite struct FuzzTests {
  @Test(arguments: Parser.all)
  func samplesAreAccepted(parser: Parser) throws {
    #expect(!parser.samples.isEmpty)
    for sample in parser.samples { try parser.read(sample) }
  }

  @Test(arguments: Parser.all)
  func damagedSamplesBreakNoRule(parser: Parser) throws {
    var generator = SeededGenerator(seed: 4)
    for _ in 0..<200 {
      var input = try #require(parser.samples.randomElement(using: &generator))
      for _ in 0...Int.random(in: 0...3, using: &generator) {
        let start = Int.random(in: 0...input.count, using: &generator)
        let end = min(input.count, start + Int.random(in: 0...2, using: &generator))
        input.replaceSubrange(start..<end, with: generator.bytes(Int.random(in: 0...2, using: &generator)))
      }
      #expect(parser.defect(on: input) == nil, "\(input)")
    }
  }
}
