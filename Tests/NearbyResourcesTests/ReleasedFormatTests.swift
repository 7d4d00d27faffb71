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
    arguments: [("folder", [:], folder), ("deflate", [:], log), ("delta", original, edited)]
      as [(String, Tree, Tree)])
  func aRecordedSenderIsUnderstoodAndAnsweredAlike(name: String, before: Tree, after: Tree) async throws {
    let rig = try Rig([:], inbox: before)
    let (arrival, answers) = await replay(try records(name, from: ">"), into: try await rig.inbox())
    #expect(arrival.isSuccess)
    #expect(try rig.visible == after)
    #expect(
      answers == (try records(name, from: "<")).filter { $0.first != ResourceMessage.progress(0).bytes[0] })
  }

  @Test func aStoredJournalRepeatsItsReceiptAndResumesItsPartialFile() async throws {
    try requireLab()
    // The journal knows its inbox by path. /run is the lab's own.
    let script =
      "mkdir -p /run/transfer-v1/Inbox; cd /run/transfer-v1; cp \"$0\"/journal.db .; cp -r \"$0\"/staging Inbox/.ferry"
    try TestProcess.complete(["sh", "-ec", script, fixture])
    let inbox = try await Inbox(at: "/run/transfer-v1/Inbox", journal: "/run/transfer-v1/journal.db")
    #expect(try await replay(Array(records("folder", from: ">").prefix(2)), into: inbox).0.get().isRepeat)
    let answers = await replay(Array(try records("deflate", from: ">").prefix(2)), into: inbox).1
    #expect(answers.first == ResourceMessage.request(ContentRequest(.bytes, [2048..<6600])).bytes)
  }

  @Test func aDerivedIDIsTheXXH3OfItsKey() {
    // The published XXH3-128 of no bytes.
    #expect(ResourceID(derivedFrom: []).description == "99aa06d3014798d86001c324468d497f")
  }
}
