import FerryTestSupport
import NearbyResources
import Testing

/// What a repeated scan does with a file that changed since the scan before.
@Suite struct ChangingSourceTests {
  let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try scratch.write("work/a.txt", "a")
  }

  /// Scans `path` once for each of the log's contents, and returns what each scan left out.
  private func leftOut(scanning path: String, logs: [String]) throws -> [[String]] {
    var earlier: SourceTree?
    return try logs.map { log in
      if (try? scratch.text("work/m.log")) != log { try scratch.write("work/m.log", log) }
      let tree = try SourceTree(scanning: [SourceRoot(path: scratch.localPath(path))], after: earlier)
      earlier = tree
      return tree.leftOut.map(\.path.description)
    }
  }

  @Test func aFileThatChangesTwiceIsLeftOut() throws {
    #expect(try leftOut(scanning: "work", logs: ["1", "12", "123"]) == [[], [], ["work/m.log"]])
  }

  @Test func aFileThatChangesOnceIsKept() throws {
    #expect(try leftOut(scanning: "work", logs: ["1", "12", "12"]) == [[], [], []])
  }

  @Test func aFileThatIsSentAloneIsNeverLeftOut() throws {
    #expect(try leftOut(scanning: "work/m.log", logs: ["1", "12", "123"]) == [[], [], []])
  }
}
