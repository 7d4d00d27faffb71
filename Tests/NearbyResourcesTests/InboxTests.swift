import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

struct InboxTests {
  @Test func awkwardNamesAndShapesArriveUnchanged() async throws {
    var tree: Tree = [
      LocalPath(String(repeating: "語", count: 85)): "255 bytes", "d/caf\u{E9}": "NFC", "d/cafe\u{301}": "NFD",
      LocalPath(bytes: [0x64, 0x2F, 0xFF, 0xFE]): "not UTF-8", "d/line\nbreak\u{1B}[2J": "controls",
      "d/empty": "",
      "d/hollow/inner": .folder, "d/dangling": .link("/nowhere"), "d/loop": .link("loop"),
      "d/up": .link(".."),
    ]
    for size in [-1, 0, 1] { tree["d/edge\(size)"] = .random(ResourceLimits.chunkBytes + size) }
    tree["d/zeros"] = .file(Array(repeating: 0, count: 700_000))
    let rig = try Rig(tree)
    let (receipt, arrival) = try await rig.deliver()
    #expect(try rig.visible == tree)
    #expect(receipt.isComplete)
    #expect(arrival.paths.count == 2)
  }

  @Test func timesAndTheExecutableBitAreKeptAndSetuidIsNot() async throws {
    let rig = try Rig(["d/tool": "#!/bin/sh", "d/large": .random(600_000)])
    let old = FileTime(seconds: 86_400, nanoseconds: 5)
    for path in ["d/tool", "d/large", "d"] {
      let item = rig.source.appending(path)
      try #require(chmod(item.description, 0o6755) == 0)
      try Directory(at: item.parent).setModified(old, of: item.name)
    }
    try await rig.deliver()
    for path in ["d/tool", "d/large", "d"] {
      var status = stat()
      try #require(lstat(rig.inboxPath.appending(path).description, &status) == 0)
      #expect(status.st_mode & 0o7700 == 0o700)
      #expect(status.st_mtim.tv_sec == 86_400 && status.st_mtim.tv_nsec == 5)
    }
  }

  @Test func aSparseFileOverFourGibibytesStaysSparse() async throws {
    let rig = try Rig(["disk.img": "head"])
    defer { rig.remove() }
    let name = Array("disk.img".utf8)
    let end: Int64 = (4 << 30) + 12_345
    let source = try Directory(at: rig.source).openFile(name, forWriting: true)
    try Array("tail".utf8).withUnsafeBytes { try source.write($0, at: end) }
    try await rig.deliver()
    let copy = try Directory(at: rig.inboxPath).openFile(name)
    var bytes = [UInt8](repeating: 9, count: 6)
    _ = try bytes.withUnsafeMutableBytes { try copy.read(into: $0, at: end - 2) }
    #expect(bytes == Array("\0\0tail".utf8))
    #expect(try copy.status().size == end + 4)
    #expect(try copy.status().allocated < 64 << 10)
  }

  @Test(arguments: [
    ("ECO-606.pdf", "ECO-606 (1).pdf"), ("a.tar.gz", "a (1).tar.gz"), (".bashrc", ".bashrc (1)"),
    ("v1.2 notes", "v1.2 notes (1)"),
    (String(repeating: "語", count: 83) + "xy.txt", String(repeating: "語", count: 82) + " (1).txt"),
  ])
  func aTakenNameGetsANumberAndTheSameContentsAreSkipped(name: String, numbered: String) async throws {
    for isTrusted in [true, false] {
      var rig = try Rig([LocalPath(name): "new"], inbox: [LocalPath(name): "old"])
      rig.options.trustsSender = isTrusted
      let expected: Tree = [LocalPath(name): "old", LocalPath(numbered): "new"]
      let (receipt, arrival) = try await rig.deliver()
      #expect(try rig.visible == expected)
      #expect(arrival.renamed.map(\.newName) == [LocalPath(numbered)])
      #expect(receipt.renamed.isEmpty != isTrusted)
      var again = try rig.resource()
      again.id = ResourceID()
      let (second, repeated) = try await rig.deliver(again)
      #expect(try rig.visible == expected)
      #expect(repeated.paths == [] && repeated.identicalCount == 1)
      #expect(second.identicalCount == (isTrusted ? 1 : 0))
    }
  }

  @Test(arguments: [true, false]) func skippingTellsTheSenderAndReplacingSparesFolders(isTrusted: Bool)
    async throws
  {
    let offered: Tree = ["a": "new", "b": "a file", "c/inner": "in a folder"]
    let before: Tree = ["a": "old!", "b/kept": "kept", "c": "kept"]
    var rig = try Rig(offered, inbox: before)
    rig.options = ReceiveOptions(onConflict: .skip, trustsSender: isTrusted)
    #expect(Set(try await rig.deliver().0.skipped.map(\.path)) == ["a", "b", "c"])
    #expect(try rig.visible == before)
    rig = try Rig(offered, inbox: before)
    rig.options = ReceiveOptions(onConflict: .replace, trustsSender: isTrusted)
    #expect(try await rig.deliver().0.isComplete)
    let added: Tree = ["a": "new", "Replaced/a": "old!", "b (1)": "a file", "c (1)/inner": "in a folder"]
    #expect(try rig.visible == before.merging(added))
  }

  @Test func nothingIsWrittenThroughALinkOrIntoTheStagingFolder() async throws {
    let rig = try Rig(["out/evil": "x", ".ferry/evil": "x"], inbox: ["out": .link("..")])
    try await rig.deliver()
    #expect(try rig.visible == ["out": .link(".."), "out (1)/evil": "x", ".ferry (1)/evil": "x"])
    #expect(try Directory(at: rig.root).status(of: Array("evil".utf8)) == nil)
    #expect(try rig.staged == [:])
  }

  @Test func aNameThatTheFileSystemForbidsIsChangedAndReported() async throws {
    /// Refuses the first file inside the folder, and the first move into the inbox, as FAT would.
    struct Fussy: FileObserver {
      let counts = Locked<[FileOperation: Int]>([:])
      func willPerform(_ operation: FileOperation, on descriptor: Int32) throws(SystemError) {
        let isInner = (try? LocalPath("/proc/self/fd/\(descriptor)").resolved().name) == Array("0".utf8)
        guard operation == .rename || (operation == .create && isInner) else { return }
        if counts.withLock({ $0.updateValue(1, forKey: operation) }) == nil {
          throw SystemError(EINVAL, "name")
        }
      }
    }
    let rig = try Rig(["what?/a:b.txt": "one", "what?/plain": "two"])
    let receipt = try await rig.attempt(disk: Fussy()).receipt.get()
    #expect(try rig.visible == ["what_/a_b.txt": "one", "what_/plain": "two"])
    #expect(Set(receipt.renamed.map(\.newName)) == ["what_", "a_b.txt"])
  }

  @Test func anOfferThatDoesNotFitIsRefusedBeforeAnyContent() async throws {
    let scratch = try Scratch(capacity: 3 << 20)
    let rig = try Rig(["big": .random(2 << 20)], in: scratch)
    let link = MemoryLink()
    let attempt = try await rig.attempt(over: link)
    #expect(attempt.codes == [.noSpace, .noSpace])
    #expect(attempt.receipt.error?.message.contains("needs 2.1 MB") == true)
    #expect(link.bytes < 1000)
    withExtendedLifetime(scratch) {}
  }

  @Test func aPipeInAFolderIsLeftOutByName() async throws {
    let rig = try Rig(["d/file": "here"])
    try #require(mkfifo(rig.source.appending("d/pipe").description, 0o600) == 0)
    #expect(try await rig.deliver().0.skipped.map(\.path) == ["d/pipe"])
    #expect(try rig.visible == ["d/file": "here"])
  }

  @Test func twoPathsWithOneNameBothArrive() async throws {
    let rig = try Rig(["a/x.txt": "first", "b/x.txt": "second"])
    try await rig.deliver(.files(at: ["a/x.txt", "b/x.txt"].map { rig.source.appending($0) }))
    #expect(try rig.visible == ["x.txt": "first", "x (1).txt": "second"])
  }

  @Test func aFileFromAnotherProtocolAppearsOnlyWhenCommitted() async throws {
    let rig = try Rig([:])
    let series = try FileSeries(bytes: 10, name: "trip", into: try await rig.inbox())
    let kept = try series.stageFile(at: try RelativePath(Array("trip/a.jpg".utf8)), modified: nil)
    let dropped = try series.stageFile(at: try RelativePath(Array("b.jpg".utf8)), modified: nil)
    for file in [kept, dropped] { try Array("photo".utf8).withUnsafeBytes(file.append) }
    #expect(try rig.visible == [:])
    dropped.discard()
    #expect(try kept.commit(options: ReceiveOptions()).paths.map(\.name) == [Array("trip".utf8)])
    #expect(try rig.visible == ["trip/a.jpg": "photo"])
    #expect(try rig.staged == [:])
  }
}
