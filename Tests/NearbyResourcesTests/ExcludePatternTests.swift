import FerryTestSupport
import Foundation
import NearbyPlatform
import NearbyResources
import Testing

struct ExcludePatternTests {
  @Test(arguments: [
    ("*.o", "a.o src/deep/.b.o d.o/", "a.of o"),
    ("build/", "build/ src/build/", "build builds/"),
    ("/build", "build build/", "src/build"),
    ("./build", "build", "src/build"),
    ("docs/*.pdf", "docs/a.pdf x/docs/a.pdf", "a.pdf docs/old/a.pdf"),
    ("/docs/*.pdf", "docs/a.pdf", "x/docs/a.pdf"),
    ("[OLD]", "[OLD]/ a/[OLD] D", "OLD"),
    ("a/[1]/b", "a/[1]/b a/1/b", "a/2/b"),
    ("/src/../key", "key", "src/key"),
    (#"\!a"#, "!a", "a"),
    ("**/test/data", "test/data a/test/b/test/data", "test/data/x test"),
    ("src/**/*.o", "src/a.o src/x/y/a.o lib/src/a.o", "a.o lib/a.o"),
    ("cache/**", "cache/a cache/a/b x/cache/a", "cache/ x/cache/"),
    ("/", "", "a a/"),
    ("cafe\u{301}", "caf\u{E9} a/cafe\u{301}", "cafe"),
  ])
  func aPatternMatchesWhatItShouldAndNothingElse(pattern: String, matched: String, others: String) {
    func matches(_ path: Substring) -> Bool {
      let names = path.split(separator: "/").map { Array($0.utf8) }
      return ExcludePatterns([pattern]).match(
        names[names.count - 1], isFolder: path.hasSuffix("/"), within: names.dropLast())
    }
    #expect(matched.split(separator: " ").filter { !matches($0) } == [])
    #expect(others.split(separator: " ").filter(matches) == [])
  }

  @Test func aTreeCountsTheFilesThatItLeftOut() throws {
    let scratch = try Scratch()
    for path in ["a", "b.o", "sub/c.o", "d.o/e"] { try scratch.write("p/\(path)", "x") }
    let tree = try SourceTree(
      scanning: [SourceRoot(path: scratch.localPath("p"))], options: FolderOptions(exclude: ["*.o"]))
    #expect(tree.excludedPaths == ["p/b.o", "p/d.o", "p/sub/c.o"])
    #expect(tree.excludedFileCount == 2)
  }

  @Test func optionsThatWereStoredWithoutAWorkingFolderAreRead() throws {
    let stored = Data(#"{"arrangement":"update","exclude":["a\/b"],"skipsGitIgnored":true}"#.utf8)
    let options = try JSONDecoder().decode(FolderOptions.self, from: stored)
    #expect(options.exclude == ["a/b"] && options.skipsGitIgnored && options.arrangement == .update)
  }

  @Test func aLooseItemIsMatchedByItsPath() throws {
    let scratch = try Scratch()
    let patterns = ExcludePatterns([try scratch.write("Outbox/key", "x")])
    let matched = ["Outbox/key", "Outbox/note", "key"].filter {
      patterns.match(SourceRoot(path: scratch.localPath($0), followsSymlink: false), isFolder: false)
    }
    #expect(matched == ["Outbox/key"])
  }
}
