import NearbyPlatform
import FerryTestSupport
import Testing

@testable import FerryKit

struct OutboxLedgerTests {
  @Test func aLedgerOfVersion1OpensWhole() throws {
    let scratch = try Scratch()
    try TestProcess.complete(["cp", repositoryRoot + "/fixtures/transfer-v1/outbox.db", scratch.path])
    let outcomes = try OutboxLedger(in: scratch.localPath(), for: "/run/transfer-v1/Outbox").load()
    let holds = Dictionary(
      uniqueKeysWithValues: outcomes.map { ($0.key.description, $0.value.values.map(\.hold)) })
    #expect(holds == ["@all/news.txt": [nil], "unwanted.txt": ["it was cancelled"]])
  }
}
