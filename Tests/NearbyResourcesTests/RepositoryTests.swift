import NearbyPlatform
import NearbyResources
import Testing

/// What a plain merge does with a folder that is under version control.
struct RepositoryTests {
  private let old: Tree = [
    "w/note": "1", "w/p/.git/refs/main": "1", "w/p/same": "same", "w/p/link": .link("a"),
  ]

  private func inbox(after offered: Tree, before: Tree, isTrusted: Bool = true) async throws -> Tree {
    var rig = try Rig(offered, inbox: before)
    defer { rig.remove() }
    rig.options.trustsSender = isTrusted
    try await rig.deliver()
    return try rig.visible
  }

  @Test(arguments: [true, false])
  func oneThatWouldGetRenamedCopiesArrivesWholeBesideTheOld(isTrusted: Bool) async throws {
    let changes: [Tree] = [["w/p/.git/refs/main": "2"], ["w/p/link": .link("b")], ["w/p/same": ""]]
    for change in changes {
      let new = old.merging(change).merging(["w/note": "2"])
      var expected = old.merging(["w/note (1)": "2"])
      for (path, item) in new.items where path.bytes.starts(with: "w/p/".utf8) {
        expected[LocalPath("w/p (1)").appending(path.bytes.dropFirst(4))] = item
      }
      #expect(try await inbox(after: new, before: old, isTrusted: isTrusted) == expected)
    }
  }

  @Test func oneThatArrivedBesideTheOldIsNotStoredAgain() async throws {
    let before: Tree = ["p/.git/HEAD": "1", "p (1)/.git/HEAD": "2"]
    #expect(try await inbox(after: ["p/.git/HEAD": "2"], before: before) == before)
    #expect(
      try await inbox(after: ["p/.git/HEAD": "3"], before: before) == before.merging(["p (2)/.git/HEAD": "3"])
    )
  }

  @Test func anyOfManyCopiesStandsForIt() async throws {
    var before: Tree = ["p/.git/HEAD": "0"]
    for number in 1...7 { before["p (\(number))/.git/HEAD"] = .file(Array("\(number)".utf8)) }
    #expect(try await inbox(after: ["p/.git/HEAD": "5"], before: before) == before)
  }

  @Test func oneThatOnlyGainsFilesIsMerged() async throws {
    let new = old.merging(["w/p/new": "new"])
    #expect(try await inbox(after: new, before: old) == new)
  }

  @Test(arguments: [[".git"], [".hg/x"], ["HEAD", "objects/x", "refs/x"]])
  func itIsEnoughThatTheInboxsFolderIsOne(signs: [String]) async throws {
    var before: Tree = ["p/a": "1"]
    for sign in signs { before["p/\(sign)"] = "x" }
    #expect(try await inbox(after: ["p/a": "2"], before: before) == before.merging(["p (1)/a": "2"]))
  }
}
