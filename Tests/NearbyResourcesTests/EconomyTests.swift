import FerryTestSupport
import NearbyPlatform
import NearbyResources
import Testing

struct EconomyTests {
  private let old = Tree.Item.random(12 << 20).bytes

  private func wireBytes(sending new: [UInt8], isTrusted: Bool = true) async throws -> Int {
    var rig = try Rig(["f": .file(new)], inbox: ["f": .file(old)])
    defer { rig.remove() }
    rig.options = ReceiveOptions(onConflict: .replace, trustsSender: isTrusted)
    let link = MemoryLink()
    try await rig.deliver(over: link)
    #expect(try rig.visible["f"] == .file(new))
    return link.bytes
  }

  @Test func anIdenticalFileCostsOnlyDigests() async throws {
    #expect(try await wireBytes(sending: old) < 1000)
  }

  @Test func anInsertionACutAndAnOverwriteCostLittle() async throws {
    var new = old
    new.replaceSubrange(9_000_000..<9_000_100, with: Array(repeating: 7, count: 100))
    new.removeSubrange(6_000_000..<6_050_000)
    new.insert(contentsOf: Array(repeating: 120, count: 1024), at: 1_000_007)
    #expect(try await wireBytes(sending: new) < 100_000)
  }

  @Test func aStrangerLearnsNothingFromWhatTheInboxHas() async throws {
    #expect(try await wireBytes(sending: old, isTrusted: false) > old.count)
  }

  @Test(arguments: [SendOptions.Compression.zstd, .deflate, .off])
  func textShrinksAndRandomBytesDoNotGrow(compression: SendOptions.Compression) async throws {
    let line = Array("a line of a log, much like the one before it\n".utf8)
    let text = Tree.Item.file((0..<15).reduce(line) { text, _ in text + text })
    let tree: Tree = ["a.log": text, "b.bin": .random(600_000), "c.log": text]
    var rig = try Rig(tree)
    defer { rig.remove() }
    rig.sendOptions.compression = compression
    let link = MemoryLink()
    let total = Int(try await rig.deliver(over: link).0.bytes)
    #expect(try rig.visible == tree)
    #expect(compression == .off ? (total..<total + 4096).contains(link.bytes) : link.bytes < total / 2)
  }
}
