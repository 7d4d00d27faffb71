import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyResources
import NearbyWire
import Testing

/// fixtures/transfer-v1 was written by version 1 and never changes.
struct ReleasedFormatTests {
  static let text = Tree.Item(stringLiteral: String(repeating: "All work and no play.\n", count: 300))
  static let folder: Tree = ["trip/notes.txt": text, "trip/empty": "", "trip/latest": .link("notes.txt")]
  static let log: Tree = ["log.txt": text]
  static let original: Tree = ["data.bin": .random(40_000)]
  static let edited: Tree = ["data.bin": .file(Tree.Item.random(40_000).bytes + Array("more".utf8))]
  static let replaced: Tree = ["Replaced/data.bin": .random(40_000)]

  private let fixture = repositoryRoot + "/fixtures/transfer-v1"

  /// The records that one side wrote: `>` is the sender and `<` the receiver.
  private func records(_ name: String, from side: Character) throws -> [[UInt8]] {
    try String(contentsOfFile: "\(fixture)/\(name).txt", encoding: .utf8).split(separator: "\n")
      .filter { $0.first == side }
      .map { line in
        let digits = Array(line.dropFirst(2))
        return stride(from: 0, to: digits.count, by: 2).map { UInt8(String(digits[$0...$0 + 1]), radix: 16)! }
      }
  }

  private func header(of name: String) throws -> OfferHeader {
    let message = try records(name, from: ">")[0].withUnsafeBytes { try ResourceMessage($0) }
    guard case .offer(let header) = message else { throw WireError("\(name) begins with no offer") }
    return header
  }

  /// Plays a sender's records to today's receiver, and returns its answers other than progress.
  private func replay(_ script: [[UInt8]], into inbox: Inbox) async -> (Result<Arrival, any Error>, [[UInt8]])
  {
    let link = MemoryLink()
    async let _ = { for record in script { try await link.sender.write(Buffer(copying: record)) } }()
    async let answers = {
      var answers: [[UInt8]] = []
      while let record = try? await link.sender.read() {
        if case .progress = record.message { continue }
        answers.append(record.withBytes(Array.init))
        if case .request = record.message, script.count == 2 { link.sender.close() }
      }
      return answers
    }()
    let options = ReceiveOptions(onConflict: .replace, trustsSender: true)
    return (await outcome { try await link.offer().accept(into: inbox, options: options) }, await answers)
  }

  @Test(
    arguments: [
      ("folder", [:], folder), ("deflate", [:], log), ("delta", original, edited.merging(replaced)),
    ]
      as [(String, Tree, Tree)])
  func aRecordedSenderIsUnderstoodAndAnsweredAlike(name: String, before: Tree, after: Tree) async throws {
    let rig = try Rig([:], inbox: before)
    let (arrival, answers) = await replay(try records(name, from: ">"), into: try await rig.inbox())
    #expect(arrival.isSuccess)
    #expect(try rig.visible == after)
    var recorded = try records(name, from: "<").filter { $0.first != ResourceMessage.progress(0).bytes[0] }
    // Version 1 kept no replaced file. The receipt now ends with where it is, and a count of one.
    let place = Array("Replaced/data.bin".utf8)
    if name == "delta" { recorded[recorded.count - 1] += [UInt8(place.count)] + place + [1] }
    #expect(answers == recorded)
  }

  @Test func aStoredJournalRepeatsItsReceiptAndResumesOrDiscardsItsPartialFile() async throws {
    try requireLab()
    // The journal knows its inbox by path. /run is the lab's own.
    let script =
      "mkdir -p /run/transfer-v1/Inbox; cd /run/transfer-v1; cp \"$0\"/journal.db .; cp -r \"$0\"/staging Inbox/.ferry"
    try TestProcess.complete(["sh", "-ec", script, fixture])
    let inbox = try await Inbox(at: "/run/transfer-v1/Inbox", journal: "/run/transfer-v1/journal.db")
    #expect(try await replay(Array(records("folder", from: ">").prefix(2)), into: inbox).0.get().isRepeat)
    let answers = await replay(Array(try records("deflate", from: ">").prefix(2)), into: inbox).1
    #expect(answers.first == ResourceMessage.request(ContentRequest(.bytes, [2048..<6600])).bytes)

    // These records were stored without a fingerprint. A cancel takes the part, and leaves the receipt.
    let cancelled = try ["folder", "deflate"].map { name in
      let offer = try header(of: name)
      return (id: try #require(ResourceID(bytes: offer.id.bigEndianBytes)), version: offer.fingerprint)
    }
    try #require(try Tree(reading: "/run/transfer-v1/Inbox/.ferry") != [:])
    _ = try await inbox.discardPartials(cancelled, from: Rig.alice.id)
    #expect(try Tree(reading: "/run/transfer-v1/Inbox/.ferry") == [:])
    #expect(try await replay(Array(records("folder", from: ">").prefix(2)), into: inbox).0.get().isRepeat)
  }

  @Test func aDerivedIDIsTheXXH3OfItsKey() {
    // The published XXH3-128 of no bytes.
    #expect(ResourceID(derivedFrom: []).description == "99aa06d3014798d86001c324468d497f")
  }
}
