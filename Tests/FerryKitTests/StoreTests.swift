import FerryTestSupport
import Foundation
import NearbyPlatform
import NearbyPlatformStorage
import Testing

@testable import FerryHome
@testable import FerryKit

struct StoreTests {
  let folder: Scratch
  let store: Store

  init() async throws {
    folder = try Scratch()
    store = try await Home(Settings(home: folder.localPath(), name: "me")).store
  }

  @Test func namesAndIDsMatchInAnyLetterCase() async throws {
    let id = try newDeviceID()
    try await store.trust(id, as: "Büro")
    for typed in ["bÜro", id.text.lowercased(), id.short.lowercased(), id.text.filter { $0 != "-" }] {
      #expect(try store.find(typed).id == id)
    }
  }

  @Test func aNearMissSuggestsTheName() async throws {
    try await store.trust(try newDeviceID(), as: "laptop")
    #expect(try await failure { try store.find("latpop") }.message.contains("Did you mean \"laptop\"?"))
  }

  @Test func anAmbiguousNameListsTheCandidates() async throws {
    let good = try newDeviceID()
    let bad = try newDeviceID()
    try await store.trust(good, as: "bob")
    try await store.block(Device(id: bad, name: "Bob"))
    let error = try await failure { try store.find("bob") }
    #expect(error.status == .usage && error.message.contains(good.text) && error.message.contains(bad.text))
  }

  @Test func aNameBelongsToOneTrustedKey() async throws {
    let first = try newDeviceID()
    try await store.trust(first, as: "bob")
    #expect(try await failure { try await store.trust(try newDeviceID(), as: "BOB") }.status == .usage)
    #expect(store.trusted.map(\.id) == [first])
  }

  @Test(arguments: [
    "", "all", "ALL", "a/b", "x\ny", " x", "-x", "localsend:x", String(repeating: "é", count: 32),
  ])
  func aNameThatCannotBeAFolderOrOperandIsRefused(name: String) async throws {
    #expect(try await failure { try await store.trust(try newDeviceID(), as: name) }.status == .usage)
  }

  @Test(arguments: [
    ("bob", "bob-2"), ("all", "device-all"), ("../x", "..-x"), ("10.0.0.7", "device-10.0.0.7"),
    (" ", "device"),
    (String(repeating: "ü", count: 31), String(repeating: "ü", count: 25)),
  ])
  func pairingFindsAFreeAndHarmlessName(claimed: String, stored: String) async throws {
    try await store.trust(try newDeviceID(), as: "Bob")
    #expect(try await store.trust(paired: Device(id: try newDeviceID(), name: claimed)).name == stored)
  }

  @Test func aStrangerIsNeverLabelledLikeATrustedDevice() async throws {
    try await store.trust(try newDeviceID(), as: "bob")
    let stranger = store.device(try newDeviceID(), calling: "bob\u{1B}[2K")
    #expect(stranger.label == "unpaired \"bob\\x1b[2K\" (\(stranger.id.short))")
  }

  @Test func onlyTheNewestAddressesAreRememberedAndTheGivenOneStays() async throws {
    let id = try newDeviceID()
    try await store.trust(id, as: "bob", address: "given:1")
    for number in 1...6 { await store.remember("10.0.0.\(number):1", of: id) }
    try await store.trust(id, as: "robert")
    #expect(try store.find("robert").addresses == ["given:1"] + [6, 5, 4, 3].map { "10.0.0.\($0):1" })
  }

  @Test func historyKeepsTheNewestRecords() async throws {
    let peer = Device(id: try newDeviceID(), name: "x")
    for number in 1...5 {
      let record = HistoryRecord(
        time: 0, direction: .incoming, peer: peer, name: "\(number)", bytes: 1, outcome: .received,
        detail: nil)
      try store.database.transaction { try Store.append([record], bound: 3, in: $0) }
    }
    #expect(try await store.history(limit: 10).map(\.name) == ["5", "4", "3"])
  }

  @Test func commandsThatRaceToMakeAHomeShareIt() async throws {
    let settings = Settings(home: folder.localPath("new"), name: "me")
    let ids = try await withThrowingTaskGroup(of: String.self) { group in
      for number in 1...8 {
        group.addTask {
          let home = try await Home(settings)
          try await home.store.trust(try newDeviceID(), as: "device \(number)")
          return home.id.description
        }
      }
      return try await group.reduce(into: Set<String>()) { $0.insert($1) }
    }
    #expect(ids.count == 1)
    #expect(try await Home(settings).store.trusted.count == 8)
  }

  @Test func theLogThatBriefCommandsLeaveBehindStaysShort() async throws {
    let settings = Settings(home: folder.localPath("brief"), name: "me")
    let peer = Device(id: try newDeviceID(), name: "x")
    for _ in 1...150 {
      let store = try await Home(settings).store
      let record = HistoryRecord(
        time: 0, direction: .incoming, peer: peer, name: "x", bytes: 1, outcome: .received, detail: nil)
      // A send writes once as it begins, and once as it ends.
      for _ in 1...2 { try store.database.transaction(durable: false) { try Store.append([record], in: $0) } }
    }
    #expect((1..<600_000).contains(try folder.read("brief/state/ferry.db-wal").count))
  }

  @Test func aStoreOfANewerFormatIsRefused() async throws {
    try store.database.execute("PRAGMA user_version = 5")
    let error = await #expect(throws: Database.Failure.self) {
      try await Home(Settings(home: folder.localPath(), name: "me"))
    }
    #expect(error?.description.contains("format version 5") == true)
  }
}
