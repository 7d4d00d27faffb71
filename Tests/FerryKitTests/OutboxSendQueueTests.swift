import FerryHome
import FerryTestSupport
import Foundation
import NearbyPlatform
import Testing

@testable import FerryKit

struct OutboxSendQueueTests {
  @Test func queuedPathsGoLaterStayWhereTheyAreAndOneThatHasGoneFails() async throws {
    let (ada, bob) = (try await LoopbackDevice("ada"), try await LoopbackDevice("bob") { $0.accept = .all })
    let paths = try ["file", "gone"].map { try ada.folder.write($0, $0) } + [ada.folder["folder"]]
    try ada.folder.write("folder/inner", "inner")
    let queue = try await SendQueue(ada.home) { Issue.record("\($0)") }
    try await bob.receiving {
      let destination = Destination(
        device: Device(id: bob.id, name: "bob"), address: bob.address, isPinned: true)
      try await queue.add(paths.map { LocalPath($0) }, named: nil, to: [destination])
      try await queue.add([LocalPath(paths[0])], named: "other name", to: [destination])
      try await queue.add([LocalPath(paths[0])], named: nil, to: [destination])
      #expect(try await queue.list().count == 4)
      try FileManager.default.removeItem(atPath: paths[1])
      try await alongside {
        try await ada.command { try await $0.serve([try await Outbox.open(for: $0)]) }
      } do: {
        try await waitUntil("an empty queue") { try await queue.list().isEmpty }
        let failure = try await ada.waitForEvent("failed")
        #expect((failure["reason"] as? String)?.contains("no longer there") == true)
      }
    }
    #expect(bob.folder.list("Inbox") == ["file", "folder", "other name"])
    #expect(ada.folder.exists("file") && ada.folder.exists("folder/inner") && ada.folder.list("Sent") == [])
    let history = try await ada.home.store.history(limit: 9)
    #expect(history.count == 4 && history.filter { $0.outcome == .failed }.map(\.name) == ["gone"])
  }

  @Test func aPauseIsKeptWithItsRecord() async throws {
    let ada = try await LoopbackDevice("ada")
    let ledger = try OutboxLedger(in: ada.home.settings.state, for: "/Outbox") { Issue.record("\($0)") }
    let queue = SendQueue(in: ledger.database)
    let destination = Destination(device: OutboxSimulation.bob)
    try await queue.add([LocalPath(try ada.folder.write("file", "x"))], named: nil, to: [destination])
    try ledger.save(
      try queue.items(after: 0).map { ($0, ItemRecord(isPaused: true)) }, pauses: QueuePauses(),
      durable: false)
    #expect(try queue.items(after: 0).map(\.queued?.wasPaused) == [true])
  }

  @Test func nothingIsQueuedForAStrangerOrFromAMissingPath() async throws {
    let ada = try await LoopbackDevice("ada")
    let queue = try await SendQueue(ada.home) { Issue.record("\($0)") }
    let (file, stranger) = (
      LocalPath(try ada.folder.write("file", "x")), Device(id: try newDeviceID(), name: "eve")
    )
    #expect(
      try await failure { try await queue.add([file], named: nil, to: [Destination(device: stranger)]) }
        .status == .refused)
    await #expect(throws: (any Error).self) {
      try await queue.add(
        [file, ada.folder.localPath("missing")], named: nil,
        to: [Destination(device: stranger, isPinned: true)])
    }
    #expect(try await queue.list().isEmpty)
  }
}
