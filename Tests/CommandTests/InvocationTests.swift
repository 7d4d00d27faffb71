import FerryHome
import FerryKit
import Testing

@testable import ferry

func words(_ line: String) -> [[UInt8]] {
  line.split(separator: " ", omittingEmptySubsequences: false).map { Array($0.utf8) }
}

@Suite struct InvocationTests {
  @Test(arguments: [
    "send a b --limit 5M --home h", "--home h send --limit=5M a b", "--limit 5M --home=h send a -- b",
    "send a --limit 1k b --home h --limit 5M",
  ])
  func optionsMayStandAnywhereInEitherForm(line: String) {
    let invocation = Invocation(words(line))
    #expect(invocation.problem == nil)
    #expect(invocation.command?.name == "send")
    #expect(invocation.paths == ["a", "b"])
    #expect(invocation.settingFlags == ["limit": SettingValue("5M"), "home": SettingValue("h")])
  }

  @Test func aValueBeforeTheCommandIsNotTakenForIt() {
    #expect(Invocation(words("--name send id")).command?.name == "id")
  }

  @Test func aDoubleDashEndsTheOptionsAndASingleOneIsAnOperand() {
    let invocation = Invocation(words("send - -- --json -q"))
    #expect(invocation.paths == ["-", "--json", "-q"])
    #expect(!invocation.has(.json))
  }

  @Test func pathsKeepBytesThatAreNotUTF8() {
    let invocation = Invocation(words("send") + [[0x61, 0xFF], Array("--home=".utf8) + [0xFE]])
    #expect(invocation.operands == [[0x61, 0xFF]])
    #expect(invocation.settingFlags["home"] == .text([0xFE]))
  }

  @Test func repeatableOptionsAddUp() {
    #expect(
      Invocation(words("id --interface a --interface b")).settingFlags["interface"]
        == .list([SettingValue("a"), SettingValue("b")]))
  }

  @Test func aSwitchOfTheConfigurationCanBeTurnedOff() {
    #expect(Invocation(words("run --hidden")).settingFlags["hidden"] == SettingValue("true"))
    #expect(Invocation(words("run --no-hidden")).settingFlags["hidden"] == SettingValue("false"))
  }

  @Test(arguments: [
    ("sned a", "Did you mean `ferry send`?"), ("ls", "Did you mean `ferry peers`?"),
    ("xyzzy", "`ferry --help` lists them"), ("receive --inbx a", "Did you mean --inbox?"),
    ("send a -to bob", "Did you mean --to?"), ("send -x", "Put -- before a path"),
    ("send a --inbox b", "is an option of \"run\", \"receive\""), ("send a --to", "--to needs a value: PEER"),
    ("send a --to --json", "--to needs a value"), ("id --json=1", "takes no value"),
    ("watch --to a --to b", "only once"), ("block", "needs PEER"),
    ("id extra", "\"extra\" is one word too many"),
    ("\u{1B}[2J", "\"\\x1b[2J\" is not a command"),
  ])
  func aMistakeIsNamedWithItsRemedy(line: String, message: String) throws {
    let problem = try #require(Invocation(words(line)).problem)
    #expect(problem.status == .usage)
    #expect(problem.message.contains(message))
  }

  @Test func optionsAfterAMistakeStillCount() {
    #expect(Invocation(words("send --bogus --json")).has(.json))
  }

  @Test func everyOptionThatOverridesASettingHasOne() {
    let keys = Setting.all.map(\.key) + ["home", "config"]
    for option in Option.common + Command.listed.flatMap(\.options) where option.isSetting {
      #expect(keys.contains(option.name))
    }
  }

  @Test(arguments: [
    ("re", ["words", "receive", "resume", "reload"]),
    ("device bob --no-a", ["words", "--no-ask", "--no-allow-update", "--no-anywhere"]),
    ("--home h vi", ["words", "visibility"]),
    ("run --accept ", ["words", "ask", "trusted", "all"]), ("run --accept=t", ["words", "--accept=trusted"]),
    ("send --li", ["words", "--limit", "--links"]), ("send a ", ["files"]), ("send -- -", ["files"]),
    ("run --inbox ", ["folders"]), ("send --to B", ["words", "bob"]),
  ])
  func completionOffersWhatFits(line: String, expected: [String]) {
    let lines = CompletionCandidates(words: words(line)).lines(with: [("bob", ""), ("carol", "")])
    #expect(lines.map { String($0.prefix { $0 != "\t" }) } == expected)
  }
}
