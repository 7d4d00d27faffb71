import FerryHome
import FerryTestSupport
import NearbyPlatform
import Testing

@testable import FerryKit

struct OutboxLedgerTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  private func ledger(to chosen: String? = nil) throws -> OutboxLedger {
    try OutboxLedger(in: scratch.localPath(), for: "/run/transfer-v1/Outbox", chosen: chosen) {
      Issue.record("\($0)")
    }
  }

  @Test func aLedgerOfVersion1OpensWhole() throws {
    try TestProcess.complete(["cp", repositoryRoot + "/fixtures/transfer-v1/outbox.db", scratch.path])
    let holds = Dictionary(
      uniqueKeysWithValues: try ledger().records().map {
        ($0.key.description, $0.value.outcomes.values.map(\.hold))
      })
    #expect(holds == ["@all/news.txt": [nil], "unwanted.txt": ["it was cancelled"]])
    #expect(try SendQueue(in: ledger().database).items(after: 0).isEmpty)
  }

  @Test func whatIsSavedComesBackUntilAnotherDeviceIsChosen() throws {
    let (bob, phone) = (OutboxSimulation.bob.id, DeviceID(kind: .localsend, text: "AB12"))
    let record = ItemRecord(
      outcomes: [
        nil: Outcome(fingerprint: nil, hold: "cancelled"), phone: Outcome(fingerprint: .max - 5, hold: nil),
      ],
      stamp: .max, addressees: [bob, phone], isPaused: true, isKept: true)
    let (loose, named) = (OutboxSimulation.path("loose"), OutboxSimulation.path("@all/named"))
    let pauses = QueuePauses(isAllPaused: true, exceptions: [phone])
    try ledger(to: "bob").save([(loose, record), (named, record)], pauses: pauses, durable: false)
    #expect(try ledger(to: "bob").records() == [loose: record, named: record])
    #expect(try ledger().pauses() == pauses)
    #expect(try ledger(to: "carol").records().mapValues(\.addressees) == [loose: [], named: [bob, phone]])
    try ledger().save([(loose, nil), (named, nil)], pauses: pauses, durable: false)
    #expect(try ledger().records().isEmpty)
  }
}
