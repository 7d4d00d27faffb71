import FerryTestSupport
import Glibc
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// What a stranger may add, whose items a device may update, and consent that is taken back.
struct ConsentTests {
  private func strangersRig(_ offered: Tree, inbox: Tree = [:]) throws -> Rig {
    var rig = try Rig(offered, inbox: inbox)
    rig.options = ReceiveOptions()
    rig.options.isStranger = true
    return rig
  }

  /// Sends the source as `device`. The notes are opened anew, as after a restart.
  private func send(
    _ rig: Rig, as device: String?, _ arrangement: FolderOptions.Arrangement, disk: (any FileObserver)? = nil
  ) async throws -> Result<Receipt, any Error> {
    var rig = rig
    rig.folderOptions.arrangement = arrangement
    rig.options.allowsUpdate = true
    let notes = try SenderNotes(at: rig.root.appending("senders.db")) { _ in }
    rig.options.sender = device.map { notes.sender(Array($0.utf8)) }
    return try await rig.sendAnew(disk: disk).receipt
  }

  @Test(arguments: [true, false]) func aStrangersFolderNeverMerges(isUpload: Bool) async throws {
    let before: Tree = ["app/.git/HEAD": "mine", "app (1)/a": "a", "f": "mine"]
    let rig = try strangersRig(["app/.git/hooks/h": "hook", "app/a": "a", "f": "theirs"], inbox: before)
    defer { rig.remove() }
    if isUpload { try await rig.uploadAll() } else { try await rig.deliver() }
    #expect(
      try rig.visible
        == before.merging(["app (2)/.git/hooks/h": "hook", "app (2)/a": "a", "f (1)": "theirs"]))
  }

  @Test func aStrangersUploadsShareTheFolderThatTheyMade() async throws {
    let rig = try strangersRig(["d/a": "a", "d/e/b": "b", "d/e/c": "c"])
    defer { rig.remove() }
    try await rig.uploadAll()
    #expect(try rig.visible == rig.offered)
  }

  @Test(arguments: [true, false]) func onlyAStrangersLauncherIsNotExecutable(isStranger: Bool) async throws {
    var rig = try strangersRig([
      "x.desktop": "x", "d/y.DESKTOP": .random(600_000), "d/run": "r", "d/z.desktop": .link("run"),
    ])
    defer { rig.remove() }
    rig.options.isStranger = isStranger
    let files = ["x.desktop", "d/y.DESKTOP", "d/run"]
    for path in files { try #require(chmod(rig.source.appending(path).description, 0o755) == 0) }
    let receipt = try await rig.deliver().0
    #expect(
      files.map { access(rig.inboxPath.appending($0).description, X_OK) == 0 } == [
        !isStranger, !isStranger, true,
      ])
    #expect(receipt.skipped.map(\.path) == (isStranger ? ["d/z.desktop"] : []))
  }

  @Test func aDeviceUpdatesOnlyAFolderThatItSent() async throws {
    let path: LocalPath = "app/a"
    let rig = try Rig([path: "1"])
    defer { rig.remove() }
    _ = try await send(rig, as: "carol", .merge).get()
    // Sending the same again adds nothing, and so gives no right.
    _ = try await send(rig, as: "ada", .merge).get()
    try Tree(dictionaryLiteral: (path, "2")).write(to: rig.source)
    let refusal = try await send(rig, as: "ada", .update).error
    #expect(refusal?.code == .declined && refusal?.message.contains("Move that out of the inbox") == true)
    #expect(try rig.visible == [path: "1"])
    for version: Tree.Item in ["2", "3"] {
      try Tree(dictionaryLiteral: (path, version)).write(to: rig.source)
      _ = try await send(rig, as: "carol", .update).get()
      #expect(try rig.visible[path] == version)
    }
  }

  @Test func aNameIsFreeAgainOnceItsFolderHasLeft() async throws {
    let rig = try Rig(["app/a": "1"])
    defer { rig.remove() }
    _ = try await send(rig, as: "carol", .merge).get()
    try Directory(at: rig.inboxPath).removeTree(Array("app".utf8))
    #expect(try await send(rig, as: "ada", .update).isSuccess)
    #expect(try await send(rig, as: "carol", .update).code == .declined)
  }

  @Test func aFolderFromBeforeSendersWereNotedGoesToTheFirstDeviceThatUpdatesIt() async throws {
    let rig = try Rig(["app/a": "1"])
    defer { rig.remove() }
    _ = try await send(rig, as: nil, .merge).get()
    #expect(try await send(rig, as: "ada", .update).isSuccess)
    #expect(try await send(rig, as: "carol", .update).code == .declined)
  }

  @Test func anUploadIsNotStoredOnceConsentIsTakenBack() async throws {
    var rig = try Rig(["f": "new"], inbox: ["f": "old"])
    defer { rig.remove() }
    rig.options.onConflict = .replace
    rig.options.mayCommit = { false }
    let error = await #expect(throws: NearbyError.self) { try await rig.uploadAll() }
    #expect(error?.code == .declined)
    #expect(try rig.visible == ["f": "old"])
  }

  @Test(arguments: [FolderOptions.Arrangement.merge, .update])
  func aKillNeverCostsADeviceItsOwnFolder(first: FolderOptions.Arrangement) async throws {
    for step in 0... {
      var rig = try Rig(["app/a": "1"])
      defer { rig.remove() }
      rig.folderOptions.arrangement = first
      rig.options.allowsUpdate = true
      let notes = try SenderNotes(at: rig.root.appending("senders.db")) { _ in }
      // Another device once had a folder of this name.
      try notes.sender([2]).claim([Array("app".utf8)], in: try await rig.inbox().openFolder())
      rig.options.sender = notes.sender([1])
      let disk = try FaultyDisk(rig.inboxPath, .kill, atStep: step)
      _ = try await rig.attempt(disk: disk)
      try await rig.deliver()
      rig.folderOptions.arrangement = .update
      #expect(try await rig.sendAnew().receipt.isSuccess, "step \(step)")
      guard disk.hasFired else { break }
    }
  }

  @Test(arguments: [Scenario.update, .shared]) func nothingMovesOnceConsentIsTakenBack(scenario: Scenario)
    async throws
  {
    var rig = try scenario.makeRig()
    defer { rig.remove() }
    let isAllowed = Locked(true)
    rig.options.mayCommit = { isAllowed.withLock { $0 } }
    let link = MemoryLink { _, record in
      if case .data = record.message { isAllowed.withLock { $0 = false } }
    }
    #expect(try await rig.attempt(over: link).receipt.code == .declined)
    #expect(try rig.visible == scenario.before)
  }
}
