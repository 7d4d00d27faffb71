import FerryHome
import FerryTestSupport
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import Testing

@testable import FerryKit

struct RecordStoreTests {
  let bob = World.bob.id
  let phone = DeviceID(kind: .localsend, text: "AB12")

  /// Each property in words, so that one that is added later is compared too.
  private func fields(of record: TransferRecord) -> [String] {
    let order = record.order.map { Mirror(reflecting: $0).children.map { "\($0)" } } ?? []
    return Mirror(reflecting: record).children.map { "\($0)" } + order
  }

  /// No property has its first value.
  private func record(from origin: TransferRecord.Origin, with device: DeviceID, rank: Int64)
    -> TransferRecord
  {
    let direction: TransferStatus.Direction = if case .offer = origin { .incoming } else { .outgoing }
    return TransferRecord(
      resource: ResourceID(), version: .max - 5, outcomeVersion: 7,
      id: TransferID(value: .max - UInt64(-rank)),
      flow: Flow(device: device, direction: direction), origin: origin, name: "Grüße",
      size: ItemSize(bytes: 1 << 40, entries: 3), bytes: 99, rank: rank, expiry: 12345, outcome: .cancelled,
      wish: .pause, isCancelUnacknowledged: true, wasAsked: true, isPausedByPeer: true, stage: .queued,
      delay: .deviceAway, bytesPerSecond: 5, isFlowing: true, isAttended: true, isShown: true,
      mayBeKnown: true, mayBeLogged: true, isReleased: true)
  }

  @Test func whatAFailedSaveHeldIsWrittenWithTheNext() async throws {
    let ada = try await LoopbackDevice("ada")
    let store = RecordStore(in: ada.home, isReadOnly: false) { _ in }
    let database = ada.home.store.database
    let records = [-2, -1].map { record(from: .offer, with: bob, rank: $0) }
    try database.execute(
      "CREATE TRIGGER full BEFORE INSERT ON transfers BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    _ = await store.save(Work(writes: [records[0].id: .save(records[0], peer: "bob")]))
    #expect(throws: FerryError.self) { try store.checkLastSave() }
    try database.execute("DROP TRIGGER full")
    _ = await store.save(Work(writes: [records[1].id: .save(records[1], peer: "bob")]))
    try store.checkLastSave()
    #expect(try await store.read(.offers).0.map(\.record.id) == records.map(\.id))
  }

  @Test func sentMayNotShareTheOutboxEvenIfTheInboxDoes() async throws {
    var settings = try await LoopbackDevice("ada").home.settings
    settings.inbox = settings.outbox
    try settings.checkApart()
    settings.sent = settings.outbox
    #expect(throws: FerryError.self) { try settings.checkApart() }
  }

  @Test func whatWasDecidedComesBackAndWhatWasHappeningDoesNot() async throws {
    let ada = try await LoopbackDevice("ada")
    var options = FolderOptions()
    options.arrangement = .update
    let order = SendOrder(
      key: "k", source: "/far", name: [0xFF], options: options, address: "a:1", isPinned: true)
    let origins: [TransferRecord.Origin] = [
      .outbox(World.path("@all/x")), .outbox(World.path("y")), .send(order), .offer,
    ]
    let wishes: [TransferRecord.Wish] =
      [.go, .pause]
      + [TransferRecord.Cause.user, .peer, .removed, .readdressed, .untrusted, .forgotten, .disallowed].map {
        .cancel($0)
      }
    let outcomes: [TransferRecord.Outcome?] = [
      .arrived, .cancelled, .held("arrived"), .unconfirmed("held: x"), nil,
    ]
    var records: [TransferRecord] = []
    for origin in origins {
      for (index, wish) in wishes.enumerated() {
        var record = record(
          from: origin, with: [bob, phone, .unassigned][index % 3], rank: Int64(records.count - 99))
        record.wish = wish
        record.outcome = outcomes[index % outcomes.count]
        if index == 0 { record.size.bytes = nil }
        records.append(record)
      }
    }
    var work = Work(pauses: QueuePauses(isAllPaused: true, exceptions: [phone]))
    for record in records { work.writes[record.id] = .save(record, peer: "robert") }
    let store = ada.recordStore(of: "/Outbox")
    #expect(try await store.read(.outbox).0.isEmpty)
    let before = FileTime.now.seconds
    _ = await store.save(work)

    var stored: [(record: TransferRecord, peer: String)] = []
    for scope in [RecordStore.Scope.outbox, .sends(), .offers] { stored += try await store.read(scope).0 }
    #expect(stored.map(\.peer) == records.map { _ in "robert" })
    for (written, read) in zip(records, stored.map(\.record)) {
      let date = min(max(read.expiry, before), FileTime.now.seconds)
      #expect(fields(of: read) == fields(of: written.asStored(at: date)))
    }
    #expect(try await store.read(.offers).1 == work.pauses)
    #expect(try await ada.storedRecords(.outbox, of: "/Other").isEmpty)

    for record in records { work.writes[record.id] = .delete(record) }
    _ = await store.save(work)
    for scope in [RecordStore.Scope.outbox, .sends(), .offers] {
      #expect(try await store.read(scope).0.isEmpty)
    }
  }

  // MARK: What earlier versions stored

  private func summaries(_ records: [TransferRecord]) -> [String] {
    records.map { record in
      let outcome =
        record.holdReason ?? (record.outcome == .arrived ? "has v\(record.outcomeVersion)" : "open")
      return
        "\(record.item?.description ?? record.name) to \(record.flow.device.stored): \(record.wish), \(outcome)"
    }.sorted()
  }

  @Test func theLedgerOfVersion01IsImportedWhole() async throws {
    let ada = try await LoopbackDevice("ada")
    let ledger = OutboxLedger.path(in: ada.home.settings.state)
    try TestProcess.complete(["cp", repositoryRoot + "/fixtures/transfer-v1/outbox.db", "\(ledger)"])
    let records = try await ada.storedRecords(.outbox, of: "/run/transfer-v1/Outbox")
    let version: UInt128 = 0xF18F_A23F_AE30_801B_6E2D_6FE7_0E0E_E040
    #expect(
      summaries(records) == [
        "@all/news.txt to SS3DR5RH-GFZG3EXX-AGBW5CMX-2K2RQ060-H1RCTSVK-0Z6RXFSB-4K30: go, has v\(version)",
        "unwanted.txt to : go, it was cancelled",
      ])
    #expect(try await ada.storedRecords(.sends()).isEmpty)
  }

  @Test func theQueueOfVersion02IsImportedWholeAndOnce() async throws {
    let ada = try await LoopbackDevice("ada")
    let ledger = try OutboxLedger.open(in: ada.home.settings.state) { Issue.record("\($0)") }
    func blob(_ text: String) -> String { "CAST('\(text)' AS BLOB)" }
    let outbox = blob("/Outbox")
    let one = "x'\(String(repeating: "0", count: 31))1'"
    for row in [
      "outboxes VALUES (\(outbox), NULL, 0, 'dora', NULL)",
      "items VALUES (\(outbox), x'', \(blob("paused")), 1, 'bob', 1, 0)",
      "items VALUES (\(outbox), x'', \(blob("held")), 1, 'bob', 0, 0)",
      "items VALUES (\(outbox), x'', \(blob("hers")), 1, 'dora', 0, 0)",
      "items VALUES (\(outbox), x'', \(blob("kept")), 1, '', 0, 1)",
      "items VALUES (\(outbox), \(blob("@all")), \(blob("news")), 1, 'bob localsend:AB12', 0, 0)",
      "outcomes VALUES (\(outbox), x'', \(blob("held")), 'bob', \(one), 'declined')",
      "outcomes VALUES (\(outbox), \(blob("@all")), \(blob("news")), 'bob', \(one), NULL)",
      "queued VALUES (1, x'01', \(blob("/far")), \(blob("near")), 'bob', 'robert', 'a:1', 1, 1, NULL)",
    ] {
      try ledger.execute("INSERT INTO " + row)
    }
    try ada.home.store.database.execute(
      "INSERT INTO sends VALUES (1, 'key', x'02', 'native', 'bob', 'robert', 'film')")

    for _ in 0..<2 {
      let items = try await ada.storedRecords(.outbox)
      #expect(
        summaries(items) == [
          "@all/news to bob: go, has v1", "@all/news to localsend:AB12: go, open",
          "held to bob: go, declined",
          "hers to dora: pause, open", "paused to bob: pause, open",
        ])
      // The same IDs let what was under way resume.
      #expect(items.allSatisfy { $0.resource == $0.item?.resourceID(in: "/Outbox") })
      let (sends, pauses) = try await ada.recordStore(of: "/Outbox").read(.sends())
      #expect(summaries(sends.map(\.record)) == ["/far to bob: pause, open", "film to bob: go, open"])
      #expect(sends.map(\.record.resource) == [ResourceID(derivedFrom: [1]), ResourceID(derivedFrom: [2])])
      #expect(sends.map(\.peer) == ["robert", "robert"] && sends.last?.record.order?.key == "key")
      let order = try #require(sends.first?.record.order)
      #expect(order.name == Array("near".utf8) && order.address == "a:1" && order.isPinned)
      #expect(pauses == QueuePauses(exceptions: [World.device("dora").id]))
    }
    #expect(
      try ledger.query("SELECT 1 FROM items UNION SELECT 1 FROM outcomes UNION SELECT 1 FROM queued").isEmpty)
  }
}

extension LoopbackDevice {
  func recordStore(of outbox: LocalPath) -> RecordStore {
    let store = RecordStore(in: home, isReadOnly: false) { Issue.record("\($0)") }
    store.outbox.withLock { $0 = outbox }
    return store
  }

  func storedRecords(_ scope: RecordStore.Scope, of outbox: LocalPath = "/Outbox") async throws
    -> [TransferRecord]
  {
    try await recordStore(of: outbox).read(scope).0.map(\.record)
  }
}
