import FerryTestSupport
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire
import Testing

@testable import NearbyResources

struct UpdateTests {
  private func rig(_ offered: Tree, inbox: Tree) throws -> Rig {
    try Scenario(testDescription: "", offered: offered, before: inbox, arrangement: .update).makeRig()
  }

  @Test func anOfferIsTheSameWhetherOrNotItsEntriesHaveMarksYet() throws {
    var manifest = Manifest()
    try manifest.append(
      depth: 0, name: Array("f".utf8),
      Manifest.Attributes(
        kind: .file, size: 1, permissions: 0o644, seconds: 0, nanoseconds: 0, isSparse: false),
      symlinkTarget: [])
    let versions = [0, 7].map { (mark: UInt64) in
      var marked = manifest
      marked.setMark(mark, of: 0)
      return OfferedItem(ItemIdentity(id: 1, fingerprint: 2), kind: .update, entries: 0..<1, of: marked)
        .version
    }
    #expect(versions[0] == versions[1])
  }

  /// Sends the source as it is now, as a new transfer. A file gets its mark once the clock has moved on.
  @discardableResult
  private func update(_ rig: Rig, over link: MemoryLink = MemoryLink(), disk: StepCounter? = nil) async throws
    -> Arrival
  {
    var resource = try await eventually("a mark for every entry") {
      let resource = try rig.resource()
      return resource.entries.indices.allSatisfy { resource.tree?.manifest.mark(of: $0) != 0 }
        ? resource : nil
    }
    resource.id = ResourceID()
    return try await rig.attempt(resource, over: link, disk: disk).arrival.get()
  }

  private func rewriteKeepingSizeAndTime(_ path: LocalPath, _ text: String) throws {
    let file = try Directory(at: path.parent).openFile(path.name, forWriting: true)
    let time = try file.status().modified
    try Array(text.utf8).withUnsafeBytes { try file.write($0, at: 0) }
    try file.setModified(time)
  }

  @Test func theFolderBecomesTheNewVersionAndAllThatItDisplacesIsKept() async throws {
    let rig = try Scenario.update.makeRig()
    defer { rig.remove() }
    let arrival = try await update(rig)
    let kept: Tree = [
      "other": "untouched", "Replaced/p/edited": "old", "Replaced/p/gone/deep": "deep",
      "Replaced/p/was file": "file", "Replaced/p/was folder/x": "x", "Replaced/p/link": .link("a"),
      "Replaced/p/sub/emptied": "full",
    ]
    #expect(try rig.visible == kept.merging(rig.offered))
    #expect(arrival.paths == [rig.inboxPath.appending("p")] && arrival.renamed.isEmpty)
    #expect(arrival.displaced.map { "\(printable($0.place)) \($0.count)" } == ["Replaced/p 6"])
  }

  @Test func eachUpdateHasItsOwnPlaceInReplaced() async throws {
    let rig = try rig(["p/a": "2", "f.txt": "2"], inbox: ["p/a": "1", "f.txt": "1", "Replaced": "a file"])
    defer { rig.remove() }
    try await update(rig)
    try Tree(dictionaryLiteral: ("p/a", "3"), ("f.txt", "3")).write(to: rig.source)
    try await update(rig)
    #expect(
      try rig.visible == [
        "p/a": "3", "f.txt": "3", "Replaced": "a file", "Replaced (1)/p/a": "1", "Replaced (1)/p (1)/a": "2",
        "Replaced (1)/f.txt": "1", "Replaced (1)/f (1).txt": "2",
      ])
  }

  @Test func aLaterUpdateReadsAndMakesOnlyWhatHasChanged() async throws {
    var tree: Tree = [:]
    for number in 0..<60 { tree["p/d\(number % 6)/f\(number)"] = .random(2000, seed: UInt64(number)) }
    let rig = try rig(tree, inbox: [:])
    defer { rig.remove() }
    try await update(rig)
    let idle = StepCounter()
    let arrival = try await update(rig, disk: idle)
    #expect(arrival.paths.isEmpty && arrival.identicalCount == 60 && idle[.read] == 0 && idle[.rename] == 0)

    try Tree(dictionaryLiteral: ("p/d1/f1", "edited")).write(to: rig.source)
    let link = MemoryLink()
    let disk = StepCounter()
    try await update(rig, over: link, disk: disk)
    #expect(disk[.read] == 0 && disk[.write] == 1 && link.bytes < 4000)
    #expect(try Tree(reading: rig.inboxPath.appending("p")) == Tree(reading: rig.source.appending("p")))
  }

  @Test(arguments: ["source", "inbox"])
  func anEditThatKeepsSizeAndTimeIsNoticed(side: String) async throws {
    let rig = try rig(["p/a": "one"], inbox: [:])
    defer { rig.remove() }
    try await update(rig)
    try await update(rig)
    try rewriteKeepingSizeAndTime(rig.root.appending("\(side)/p/a"), "two")
    try await update(rig)
    let (new, old): (Tree.Item, Tree.Item) = side == "source" ? ("two", "one") : ("one", "two")
    #expect(try rig.visible == ["p/a": new, "Replaced/p/a": old])
  }

  @Test func whatTheReceiverAddedOrRemovedSinceIsPutRight() async throws {
    let rig = try rig(["p/d/a": "a", "p/e/b": "b"], inbox: [:])
    defer { rig.remove() }
    try await update(rig)
    try Tree(dictionaryLiteral: ("p/d/mine", "mine")).write(to: rig.inboxPath)
    try Directory(at: rig.inboxPath.appending("p/e")).remove(Array("b".utf8))
    try await update(rig)
    #expect(try rig.visible == rig.offered.merging(["Replaced/p/d/mine": "mine"]))
  }

  @Test func aChangeOfModeOrTimeAloneDisplacesNothing() async throws {
    let rig = try rig(["p/run": "same"], inbox: ["p/run": "same"])
    defer { rig.remove() }
    let name = Array("run".utf8)
    let source = try Directory(at: rig.source.appending("p"))
    try source.setPermissions(0o700, of: name)
    try source.setModified(FileTime(seconds: 1000), of: name)
    try await update(rig)
    let status = try Directory(at: rig.inboxPath.appending("p")).status(of: name)
    #expect(status?.permissions == 0o700 && status?.modified == FileTime(seconds: 1000))
    #expect(try rig.visible == rig.offered)
  }

  @Test func anUpdateNeedsLeaveAndNeverTakesTheInboxsOwnFolders() async throws {
    for (name, isAllowed) in [("p", false), ("Replaced", true), (".ferry", true)] {
      var rig = try rig([LocalPath(name): "new"], inbox: ["p": "old", "Replaced/x": "x"])
      defer { rig.remove() }
      rig.options.allowsUpdate = isAllowed
      #expect(try await rig.attempt().codes == [.declined, .declined])
      #expect(try rig.visible == ["p": "old", "Replaced/x": "x"])
    }
  }

  @Test(arguments: [FolderOptions.Arrangement.update, .separate])
  func onlyTheBytesThatDifferCrossTheLink(arrangement: FolderOptions.Arrangement) async throws {
    let big = Tree.Item.random(3 << 20).bytes
    let small = Tree.Item.random(20_000, seed: 2)
    let new: Tree.Item = .file(big[..<70_000] + [1] + big[70_000...])
    var rig = try rig(["p/big": new, "p/small": small], inbox: ["p/big": .file(big), "p/small": small])
    defer { rig.remove() }
    rig.folderOptions.arrangement = arrangement
    rig.options.onConflict = .skip
    let link = MemoryLink()
    try await rig.deliver(over: link)
    let folder = rig.inboxPath.appending(arrangement == .update ? "p" : "p (1)")
    #expect(try Tree(reading: folder) == ["big": new, "small": small])
    #expect(link.bytes < 40_000)
  }
}
