import FerryTestSupport
import Glibc
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// Inboxes that are crowded, nearly full, shared with a group, or particular about names.
struct AwkwardInboxTests {
  private func upload(_ path: String, in series: FileSeries) throws -> Arrival {
    let file = try series.stageFile(at: try RelativePath(Array(path.utf8)), modified: nil)
    try Array(path.utf8).withUnsafeBytes(file.append)
    return try file.commit(options: ReceiveOptions())
  }

  @Test(arguments: [
    ("12:30.txt", ENOENT, "12_30.txt"), ("aux.c", EINVAL, "aux_.c"), ("Com1", EINVAL, "Com1_"),
  ])
  func aRefusedNameIsFollowedByAPlainOne(name: String, code: Int32, plain: String) throws {
    var names = NameCandidates(Array(name.utf8), isFolder: false)
    let folder = try Directory(at: "/")
    try names.advance(after: SystemError(code, "create"), in: folder)
    #expect(names.current == Array(plain.utf8))
    #expect(throws: SystemError.self) { try names.advance(after: SystemError(code, "create"), in: folder) }
  }

  @Test(arguments: [true, false]) func anyVersionOfANameCountsAsAlreadyThere(isTrusted: Bool) async throws {
    var crowd: Tree = ["d/scan.pdf": "10"]
    for number in 1..<20 where number != 2 {
      crowd["d/scan (\(number)).pdf"] = .file(Array("\(10 + number)".utf8))
    }
    for version in crowd.items.values where version != .folder {
      var rig = try Rig(["d/scan.pdf": version], inbox: crowd)
      defer { rig.remove() }
      rig.options.trustsSender = isTrusted
      #expect(try await rig.deliver().1.identicalCount == 1)
      #expect(try rig.visible == crowd)
    }
  }

  @Test func versionsOfAnotherSizeAreNotRead() async throws {
    var reads: [Int] = []
    for count in [10, 1000] {
      var crowd: Tree = ["scan.pdf": "0"]
      for number in 1..<count { crowd["scan (\(number)).pdf"] = .file(Array("\(number)".utf8)) }
      let rig = try Rig(["scan.pdf": "mine"], inbox: crowd)
      defer { rig.remove() }
      let disk = StepCounter()
      #expect(
        try await rig.attempt(disk: disk).arrival.get().renamed.map(\.newName) == ["scan (\(count)).pdf"])
      reads.append(disk[.read])
    }
    #expect(reads[1] == reads[0])
  }

  @Test func uploadsOfOneFolderStayTogetherWhenAFileHasItsName() async throws {
    let rig = try Rig([:], inbox: ["Photos": "a file"])
    let series = try FileSeries(bytes: 100, name: "Photos", into: try await rig.inbox())
    for path in ["Photos/a", "Photos/b"] {
      #expect(try upload(path, in: series).paths.map(\.name) == [Array("Photos (1)".utf8)])
    }
    #expect(try rig.visible == ["Photos": "a file", "Photos (1)/a": "Photos/a", "Photos (1)/b": "Photos/b"])
  }

  @Test func spaceThatIsPromisedToOneTransferIsNotGivenToAnother() async throws {
    let scratch = try Scratch(capacity: 10 << 20)
    defer { withExtendedLifetime(scratch) {} }
    let inbox = try await Rig([:], in: scratch).inbox()
    let first = try FileSeries(bytes: 6 << 20, name: "first", into: inbox)
    #expect(Result { try FileSeries(bytes: 6 << 20, name: "second", into: inbox) }.code == .noSpace)
    first.end()
    _ = try FileSeries(bytes: 6 << 20, name: "second", into: inbox)
  }

  @Test func arrivalsInheritWhatTheInboxPassesOnNow() async throws {
    let rig = try Rig(["first": "1", "d/inner/file": "2"])
    try await rig.deliver(try rig.item("first"))
    try #require(chmod(rig.inboxPath.description, 0o2775) == 0)
    try await rig.deliver(try rig.item("d"))
    let group = try #require(try Directory(at: rig.inboxPath).status().inheritedGroup)
    #expect(try Directory(at: rig.inboxPath.appending("d/inner")).status().inheritedGroup == group)
    #expect(try rig.visible == rig.offered)
  }

  @Test func aRepeatedReceiptFindsAFileWhoseTimeWasRounded() async throws {
    let rig = try Rig(["note": "once"])
    let name = Array("note".utf8)
    try Directory(at: rig.source).setModified(
      FileTime(seconds: 1_700_000_001, nanoseconds: 123_456_789), of: name)
    try await rig.deliver()
    for (seconds, nanoseconds, count) in [
      (0, 0, 1), (1, 120_000_000, 1), (1, 123_456_700, 1), (1, 5, 0), (4, 0, 0),
    ] {
      let stored = FileTime(seconds: 1_700_000_000 + Int64(seconds), nanoseconds: UInt32(nanoseconds))
      try Directory(at: rig.inboxPath).setModified(stored, of: name)
      #expect(try await rig.deliver().1.paths.count == count)
    }
  }

  @Test func noUploadIsOpenWhenItsFolderIsMoved() async throws {
    struct OpenFiles: FileObserver {
      let root: LocalPath
      let seen = Locked<[Bool]>([])
      func willPerform(_ operation: FileOperation, on descriptor: Int32) {
        guard operation == .rename, let numbers = try? Directory(at: "/proc/self/fd").names() else { return }
        let paths = numbers.compactMap { try? LocalPath("/proc/self/fd").appending($0).resolved() }
        seen.withLock {
          $0.append(paths.contains { $0.bytes.starts(with: root.bytes) && $0.name == Array("a".utf8) })
        }
      }
    }
    let rig = try Rig([:])
    let disk = OpenFiles(root: rig.root)
    _ = try upload(
      "Photos/a", in: try FileSeries(bytes: 8, name: "Photos", into: try await rig.inbox(observer: disk)))
    #expect(disk.seen.withLock { $0 } == [false])
  }

  @Test func unfinishedListsShareOneBudgetHoweverSmallEachIs() throws {
    let pool = ListBudget.Pool(0)
    var budgets: [ListBudget] = []
    while budgets.count < 1000, case let budget = ListBudget(from: pool),
      (try? budget.grow(to: 1 << 20)) != nil
    {
      budgets.append(budget)
    }
    #expect((512..<520).contains(budgets.count))
    budgets = []
    #expect(pool.withLock { $0 } == 0)
  }
}
