import FerryHome
import FerryTestSupport
import Foundation
import NearbyPlatform
import NearbyResources
import Testing

@testable import FerryKit

struct OutboxSendQueueTests {
  @Test func queuedPathsGoLaterStayWhereTheyAreAndOneThatHasGoneFails() async throws {
    let ada = try await LoopbackDevice("ada")
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    let paths = try ["file", "gone"].map { try ada.folder.write($0, $0) } + [ada.folder["folder"]]
    try ada.folder.write("folder/inner", "inner")
    let queue = QueuedSends(home: ada.home) { Issue.record("\($0)") }
    try await bob.receiving {
      let destination = Destination(
        device: Device(id: bob.id, name: "bob"), address: bob.address, isPinned: true)
      try await queue.add(
        paths.map { LocalPath($0) }, named: nil, options: FolderOptions(), to: [destination])
      try await queue.add(
        [LocalPath(paths[0])], named: "other name", options: FolderOptions(), to: [destination])
      try await queue.add([LocalPath(paths[0])], named: nil, options: FolderOptions(), to: [destination])
      #expect(try await ada.storedRecords(.sends()).count == 4)
      try FileManager.default.removeItem(atPath: paths[1])
      try await alongside {
        try await ada.command { try await $0.serve([try await OutboxService($0)]) }
      } do: {
        try await waitUntil("an empty queue") { try await ada.storedRecords(.sends()).isEmpty }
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
    let queue = QueuedSends(home: ada.home) { Issue.record("\($0)") }
    let file = LocalPath(try ada.folder.write("file", "x"))
    try await queue.add([file], named: nil, options: FolderOptions(), to: [Destination(device: World.bob)])
    var stored = StoredQueue(ada.home, isReadOnly: false) { Issue.record("\($0)") }
    try await stored.load(beside: [])
    let ids = try await ada.storedRecords(.sends()).map(\.id.description)
    _ = try await stored.registry.steer(.pause, .names(ids))
    #expect(try await ada.storedRecords(.sends()).map(\.wish) == [.pause])
  }

  @Test func nothingIsQueuedForAStrangerOrFromAMissingPath() async throws {
    let ada = try await LoopbackDevice("ada")
    let queue = QueuedSends(home: ada.home) { Issue.record("\($0)") }
    let file = LocalPath(try ada.folder.write("file", "x"))
    let stranger = Device(id: try newDeviceID(), name: "eve")
    #expect(
      try await failure {
        try await queue.add([file], named: nil, options: FolderOptions(), to: [Destination(device: stranger)])
      }
      .status == .refused)
    await #expect(throws: (any Error).self) {
      try await queue.add(
        [file, ada.folder.localPath("missing")], named: nil, options: FolderOptions(),
        to: [Destination(device: stranger, isPinned: true)])
    }
    #expect(try await ada.storedRecords(.sends()).isEmpty)
  }
}
