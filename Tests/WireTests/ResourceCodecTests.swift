import FerryTestSupport
import NearbyWire
import Testing

struct ResourceCodecTests {
  private func randomManifest(_ generator: inout SeededGenerator, count: Int) throws -> Manifest {
    var manifest = Manifest()
    var deepest = 0
    for number in 0..<count {
      let kind = [Manifest.Kind.file, .file, .folder, .link].randomElement(using: &generator)!
      let depth = Int.random(in: 0...deepest, using: &generator)
      let attributes = Manifest.Attributes(
        kind: kind, size: [0, 1, 999, 3 << 20].randomElement(using: &generator)!,
        permissions: .random(in: 0...0o777, using: &generator),
        seconds: .random(in: .min ... .max, using: &generator),
        nanoseconds: .random(in: 0..<1_000_000_000, using: &generator), isSparse: .random(using: &generator))
      let name = Array(String(1_000_000 + number).utf8) + generator.bytes(40).filter { $0 != 0 && $0 != 0x2F }
      try manifest.append(
        depth: depth, name: name, attributes, symlinkTarget: kind == .link ? [0x2E, 0xFF] : [])
      deepest = kind == .folder ? depth + 1 : depth
    }
    return manifest
  }

  private func randomMessages(_ generator: inout SeededGenerator) -> [ResourceMessage] {
    func digest() -> UInt128 { .random(in: .min ... .max, using: &generator) }
    func size() -> Int64 {
      Int64.random(in: 1...1 << 50, using: &generator) >> Int.random(in: 0...40, using: &generator) + 1
    }
    var ranges: [Range<Int64>] = []
    for _ in 0..<size() % 5 {
      let start = (ranges.last?.upperBound ?? 0) + size()
      ranges.append(start..<start + size())
    }
    var report = DeliveryReport()
    report.identicalCount = Int(size() % 1000)
    report.noteSkipped(Array(String(size()).utf8), reason: "taken")
    report.noteRenamed([0xFF], to: [0xFE])
    return [
      .offer(
        OfferHeader(id: digest(), fingerprint: digest(), kind: .files, entryCount: Int(size() % 1000) + 1)),
      .data(
        DataHeader(
          encoding: .zeros, lane: Int(size() % 2), length: Int(size() % 1000) + 1, offset: size(),
          digest: digest())),
      .digests([digest(), digest()]), .chunks([ChunkDescription(length: Int(size()), digest: digest())]),
      .done, .steering([]), .excluded([true, false]),
      .strays((try? RelativePath(Array("app/.env".utf8))).map { [Stray(path: $0, isFolder: true)] } ?? []),
      .steering([
        SteeringEntry(kind: 2, item: digest(), version: digest()),
        SteeringEntry(kind: 9, item: nil, version: 0),
      ]),
      .abort(AbortCode.allCases[Int(size() % 9)], reason: "é\(size())"), .progress(size()), .receipt(report),
      .request(
        ContentRequest(
          [.bytes, .digests, .chunks(bits: 12)][Int(size() % 3)], ranges, acceptsZstd: size() % 2 == 0)),
    ]
  }

  private func decode(_ bytes: [UInt8]) throws -> ResourceMessage {
    try bytes.withUnsafeBytes { try ResourceMessage($0) }
  }

  @Test func everyMessageSurvivesARoundTrip() throws {
    var generator = SeededGenerator(seed: 1)
    for _ in 0..<200 {
      for message in randomMessages(&generator) { #expect(try decode(message.bytes) == message) }
    }
  }

  @Test func aDamagedMessageIsRefusedOrReadsAsOneThatCanBeWritten() throws {
    var generator = SeededGenerator(seed: 2)
    var refusals = 0
    for _ in 0..<300 {
      for var bytes in randomMessages(&generator).map(\.bytes) {
        bytes[Int.random(in: bytes.indices, using: &generator)] = .random(in: 0...255, using: &generator)
        if Bool.random(using: &generator) { bytes.removeLast() }
        guard let message = try? decode(bytes) else {
          refusals += 1
          continue
        }
        #expect(try decode(message.bytes) == message)
      }
    }
    #expect(refusals > 500)
  }

  @Test func aManifestSurvivesPaging() throws {
    var generator = SeededGenerator(seed: 3)
    let original = try randomManifest(&generator, count: 2500)
    var copy = Manifest()
    let pages = Array(original.pages)
    for page in pages { try copy.append(page: page) }
    #expect(pages.count > 1)
    #expect(copy.indices.map { copy[$0] } == original.indices.map { original[$0] })
    #expect(copy.indices.map(copy.path) == original.indices.map(original.path))
    #expect(copy.indices.map(copy.symlinkTarget) == original.indices.map(original.symlinkTarget))
  }

  @Test func piecesTileAnyRangeAndRespectFilesAndSteps() throws {
    var generator = SeededGenerator(seed: 4)
    let manifest = try randomManifest(&generator, count: 60)
    for _ in 0..<200 {
      var position = Int64.random(in: 0..<manifest.totalBytes, using: &generator)
      let range = position..<Int64.random(in: position...manifest.totalBytes, using: &generator)
      for piece in manifest.pieces(in: range, step: 1 << 20) {
        #expect(
          piece.offset == position
            && position == manifest.content(of: piece.index).lowerBound + piece.range.lowerBound)
        #expect(piece.range.upperBound <= manifest[piece.index].size)
        #expect(piece.range.lowerBound >> 20 == (piece.range.upperBound - 1) >> 20)
        position = piece.content.upperBound
      }
      #expect(position == range.upperBound)
    }
  }

  @Test func aPathIsAcceptedExactlyWhenEveryPartNamesAChild() {
    var generator = SeededGenerator(seed: 5)
    for _ in 0..<3000 {
      let text = (0..<Int.random(in: 0...6, using: &generator)).map { _ in
        ["a", ".", "..", "/", "/", "\0", "é"].randomElement(using: &generator)!
      }.joined()
      let isSafe = text.split(separator: "/", omittingEmptySubsequences: false).allSatisfy {
        !["", ".", ".."].contains($0) && !$0.contains("\0")
      }
      #expect((try? RelativePath(Array(text.utf8)))?.bytes == (isSafe ? Array(text.utf8) : nil))
    }
  }

  @Test func depthAndTotalSizeAreBounded() throws {
    var manifest = Manifest()
    let folder = Manifest.Attributes(kind: .folder, permissions: 0o755, seconds: 0)
    let huge = Manifest.Attributes(
      kind: .file, size: ResourceLimits.contentBytes, permissions: 0o644, seconds: 0)
    for depth in 0..<ResourceLimits.depth { try manifest.append(depth: depth, name: [0x61], folder) }
    #expect(throws: WireError.self) { try manifest.append(depth: ResourceLimits.depth, name: [0x61], folder) }
    try manifest.append(depth: 0, name: [0x62], huge)
    #expect(throws: WireError.self) { try manifest.append(depth: 0, name: [0x63], huge) }
  }
}
