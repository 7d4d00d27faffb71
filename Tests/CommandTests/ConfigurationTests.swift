import FerryHome
import FerryKit
import FerryTestSupport
import Foundation
import NearbyPlatform
import Testing

@Suite struct ConfigurationTests {
  let home: Scratch

  init() throws { home = try Scratch() }

  func load(
    _ file: [UInt8], flags: [String: String] = [:], environment: [String: String] = [:],
    isTolerant: Bool = false
  ) throws
    -> Configuration
  {
    try home.write("config.json", file)
    return try Configuration(
      flags: flags.mapValues(SettingValue.init), isTolerant: isTolerant,
      environment: environment.merging(["FERRY_HOME": home.path, "HOME": "/home/me"]) { $1 }
        .mapValues { Array($0.utf8) },
      hostName: "host", currentDirectory: "/here")
  }

  func settings(_ file: String) throws -> Settings { try load(Array(file.utf8)).settings }

  var defaults: Settings { Settings(home: LocalPath(home.path), name: "host") }

  @Test func theSampleShowsEveryKeyAndItsDefault() throws {
    let sample = try String(contentsOfFile: repositoryRoot + "/config/config.json", encoding: .utf8)
    let configuration = try load(Array(sample.utf8))
    #expect(configuration.settings == defaults)
    #expect(configuration.warnings == [])
    for setting in Setting.all { #expect(sample.contains("\"\(setting.key)\":")) }
  }

  @Test func flagsOverrideTheEnvironmentWhichOverridesTheFile() throws {
    let settings = try load(
      Array(#"{"port": 1, "name": "file", "on-conflict": "skip"}"#.utf8), flags: ["port": "3"],
      environment: ["FERRY_PORT": "2", "FERRY_NAME": "variable", "FERRY_ON_CONFLICT": ""]
    ).settings
    #expect(settings.port == 3)
    #expect(settings.name == "variable")
    #expect(settings.onConflict == .skip)
  }

  @Test func withoutAHomeTheXDGFoldersAreUsed() throws {
    let environment = ["HOME": home.path, "XDG_STATE_HOME": "/state", "XDG_CONFIG_HOME": "relative"]
    let settings = try Configuration(flags: [:], environment: environment.mapValues { Array($0.utf8) })
      .settings
    #expect(settings.inbox == home.localPath("Ferry/Inbox"))
    #expect(settings.configFile == home.localPath(".config/ferry/config.json"))
    #expect(settings.state == "/state/ferry")
  }

  @Test(arguments: [
    (String.Encoding.utf8, ""), (.utf8, "\u{FEFF}"), (.utf16LittleEndian, "\u{FEFF}"),
    (.utf16BigEndian, "\u{FEFF}"),
  ])
  func aByteOrderMarkChoosesTheEncodingAndTheDefaultIsUTF8(encoding: String.Encoding, mark: String) throws {
    let bytes = try #require((mark + "// note\r\n{\r\n\"name\": \"Zoë 🚢\"\r\n}\r\n").data(using: encoding))
    #expect(try load(Array(bytes)).settings.name == "Zoë 🚢")
  }

  @Test(arguments: [
    #"{"on-conflict": "skip",}"#, "/* a */ {onConflict: 'Skip' # b\n}", "// a\r{\"ON_CONFLICT \": \" skip\"}",
    #"{"on-conflict": "\u0073kip", "on-conflict": "skip", "port": null}"#,
  ])
  func looseSpellingsMeanTheSame(file: String) throws {
    var expected = defaults
    expected.onConflict = .skip
    #expect(try settings(file) == expected)
  }

  @Test(arguments: ["", " \n", "\u{FEFF}", "// nothing", "{}"])
  func anEmptyFileGivesTheDefaults(file: String) throws { #expect(try settings(file) == defaults) }

  @Test func pathsStartFromTheUsersHomeTheFileOrTheCurrentFolder() throws {
    let file = #"{"inbox": "~/My Files/", "outbox": "./out"}"#
    let settings = try load(Array(file.utf8), flags: ["sent": "old"]).settings
    #expect(settings.inbox == "/home/me/My Files")
    #expect(settings.outbox == home.localPath("out"))
    #expect(settings.sent == "/here/old")
  }

  @Test(
    arguments: [
      ("5M", 5_000_000), ("5 MB/s", 5_000_000), ("5m", 5_000_000), ("500k", 500_000),
      ("1.5 MiB/s", 1_572_864),
      ("40 Mbit/s", 5_000_000), ("40Mbps", 5_000_000), ("5 MBps", 5_000_000), ("1234", 1234), ("off", nil),
      ("0", nil),
    ] as [(String, Int64?)])
  func ratesAreReadAsPeopleWriteThem(text: String, rate: Int64?) throws {
    #expect(try settings("{limit: '\(text)'}").limit == rate)
  }

  @Test(arguments: [
    ("{\n\"port\": 70000}", "line 2, \"port\": 70000 is not a port"),
    ("{port: 1\n name: 'a'}", "line 2: expected \",\" or \"}\" after the value of \"port\""),
    ("{\n\nname: \"a\n}", "line 3: a closing quote is missing"), ("{name: “a”}", "typographic quote"),
    ("{accept: all}", "text needs quotes"), ("{accept: 'some'}", "is not one of ask, trusted, all"),
    ("{port: 1,\nport: 2}", "line 2, \"port\": line 1 sets it differently"), ("{port: 1", "the file ends"),
    ("{} {}", "nothing after the closing"), ("[]", "to open the settings"), ("/* a", "never closes"),
    ("{limit: '5 Mb/s'}", "could be bits or bytes"), ("{limit: '1,5M'}", "is not a rate"),
    ("{limit: -1}", "is not a rate"), ("{limit: 1e300}", "is not a rate"),
    ("{partial-expiry: 7}", "a time with its unit"), ("{inbox: false}", "is not a path"),
    ("{inbox: '~bob/in'}", "is not a path"), (#"{inbox: "C:\Users"}"#, #"\U is not an escape"#),
    ("{web: {port: 1}}", "a plain value"), ("{to: ['bob', 'carol']}", "one device, not a list of 2"),
    ("{name: '\(String(repeating: "é", count: 32))'}", "1 to 63 bytes"),
    ("{port: 'x', version: 2}", "upgrade Ferry"), ("{a: " + String(repeating: "[", count: 99), "nest"),
  ])
  func anErrorNamesTheFileThePlaceAndTheCause(file: String, cause: String) throws {
    let error = try #require(throws: ConfigurationError.self) { try settings(file) }
    #expect(error.description.hasPrefix(home["config.json"] + ", line "))
    #expect(error.description.contains(cause))
  }

  var notUTF8: ConfigurationError {
    ConfigurationError("\(home["config.json"]) is not UTF-8 text. Save it as UTF-8.")
  }

  @Test(arguments: [
    (String.Encoding.isoLatin1, ""), (.utf16LittleEndian, ""), (.utf16BigEndian, ""),
    (.utf32LittleEndian, "\u{FEFF}"), (.utf32BigEndian, "\u{FEFF}"),
  ])
  func anyOtherEncodingIsRefused(encoding: String.Encoding, mark: String) throws {
    let bytes = try #require((mark + "{name: 'Zoë'}").data(using: encoding))
    #expect(throws: notUTF8) { try load(Array(bytes)) }
  }

  @Test(
    arguments: [
      [0x7B, 0x7D, 0x00],  // "{}" and a NUL.
      [0x7B, 0x00, 0x7D, 0x00],  // "{}" in UTF-16 without a mark, which is also valid UTF-8.
      [0xFF, 0xFE, 0x7B, 0x00, 0x7D, 0x00, 0x0A],  // UTF-16 that ends in half a code unit.
      [0xFF, 0xFE, 0x23, 0x00, 0x3D, 0xD8],  // UTF-16 with half a surrogate pair.
    ] as [[UInt8]])
  func aZeroByteOrBrokenUTF16IsRefused(file: [UInt8]) {
    #expect(throws: notUTF8) { try load(file) }
  }

  @Test(arguments: ["\n", "\r\n", "\r"])
  func everyKindOfLineEndCountsAsOneLine(end: String) throws {
    let error = try #require(throws: ConfigurationError.self) { try settings("{\(end)\(end)port: 70000}") }
    #expect(error.description.contains("line 3"))
  }

  @Test func anErrorNamesItsFlagOrVariable() {
    #expect(throws: ConfigurationError("--port: \"x\" is not a port from 0 to 65535.")) {
      try load([], flags: ["port": "x"])
    }
    #expect(throws: ConfigurationError("FERRY_HIDDEN: \"x\" is not true or false.")) {
      try load([], environment: ["FERRY_HIDDEN": "x"])
    }
  }

  @Test func anUnknownKeyIsReportedWithTheNearestOne() throws {
    #expect(
      try load(Array("{\nacept: 'all'}".utf8)).warnings
        == ["\(home["config.json"]), line 2, \"acept\": unknown key, ignored. Did you mean \"accept\"?"])
  }

  @Test(arguments: [
    ("inbox: '/media/$USER/in'", "is read as the folder /media/$USER/in. Only ~ and $HOME"),
    ("outbox: '~/${HOST}'", "is read as the folder /home/me/${HOST}. Only ~ and $HOME"),
    ("inbox: 'file:///srv/in'", "/file:/srv/in. Write a path on this machine"),
    ("inbox: 'nas:/srv/in'", "/nas:/srv/in. Write a path on this machine"),
    ("sent: 'off'", "/off. It cannot be turned off"), ("limit: 5", "5 is read as 5 bytes a second"),
    ("keep-free: 10", "10 is read as 10 bytes"), (#"name: 'a\tb'"#, "cannot be seen"),
    ("name: 'a\u{A0}b'", "cannot be seen"), (#"inbox: '/srv/in\r'"#, "cannot be seen"),
    ("inbox: '/srv/in '", "cannot be seen"),
  ])
  func aDoubtfulValueIsKeptAndAWarningSaysHowItWasRead(member: String, reading: String) throws {
    let configuration = try load(Array("{\(member)}".utf8))
    #expect(configuration.settings != defaults)
    #expect(configuration.warnings.map { $0.contains("line 1") && $0.contains(reading) } == [true])
  }

  @Test(arguments: [
    ("'10 GB'", 10_000_000_000), ("'1.5g'", 1_500_000_000), ("'2 GiB'", 1 << 31), ("'5 Gb'", 5_000_000_000),
  ])
  func aSizeIsReadInBytes(written: String, bytes: Int64) throws {
    #expect(try load(Array("{keep-free: \(written)}".utf8)).settings.keepFree == bytes)
  }

  @Test(arguments: [
    ("keep-free: '10%'", "is not a size"), ("keep-free: '1,5 GB'", "is not a size"),
    ("keep-free: '1e30'", "is not a size"),
    ("keep-sent: '6 M'", "minutes or months"), ("keep-sent: 0", "not at all or for ever"),
    ("keep-sent: 'never'", "not at all or for ever"),
    ("keep-sent: 30", "with its unit"), ("keep-sent: 'soon'", "with its unit"),
  ])
  func housekeepingGuessesNothing(member: String, cause: String) throws {
    let error = #expect(throws: ConfigurationError.self) { try load(Array("{\(member)}".utf8)) }
    #expect(error?.description.contains(cause) == true)
  }

  @Test func aDoubtfulFlagOrVariableIsNamed() throws {
    let warnings = try load([], flags: ["limit": "5"], environment: ["FERRY_SENT": "none"]).warnings
    #expect(warnings.map { $0.prefix { $0 != ":" } } == ["--limit", "FERRY_SENT"])
  }

  @Test(arguments: [
    "sent: './off'", "inbox: '$HOME/in'", "inbox: '/mnt/c$/in'", "inbox: '/srv/12:/in'", "limit: '5 B/s'",
    "name: 'Zoë laptop'", "limit: 0", "limit: 5000000",
  ])
  func aPlainValueGetsNoWarning(member: String) throws {
    #expect(try load(Array("{\(member)}".utf8)).warnings == [])
  }

  @Test(arguments: ["'@bob'", "['bob']", "' bob'"])
  func theRecipientMayBeSpelledLikeItsFolderOrAsAListOfOne(value: String) throws {
    #expect(try settings("{to: \(value)}").to == "bob")
  }

  @Test func printedSettingsReadBackTheSame() throws {
    let file = #"{name: "a\"\u001b\\", limit: "1.5k", timeout: 0.25, interface: "a, b", localsend-pin: 0012}"#
    let first = try load(Array(file.utf8))
    #expect(first.settings.localsendPIN == "0012")
    #expect(try settings("{" + first.members.joined(separator: ",") + "}") == first.settings)
  }

  @Test func aDamagedFileIsReadOrRefusedByName() throws {
    var random = SeededGenerator(seed: 7)
    let whole = Array(
      #"{"name": "a\u00e9", /* c */ "ignore": ["x",], "limit": "5 MB/s", "timeout": 1e3}"#.utf8)
    for _ in 0..<500 {
      var file = Array(whole.prefix(Int.random(in: 1...whole.count * 2, using: &random)))
      file[Int.random(in: file.indices, using: &random)] = UInt8.random(in: 0...255, using: &random)
      let warnings = try load(file, isTolerant: true).warnings
      do {
        _ = try load(file)
      } catch {
        #expect("\(error)".hasPrefix(home["config.json"]))
        #expect(warnings.contains("\(error)"))
      }
    }
  }

  @Test(arguments: [
    "limit: 'fast',", "accept: all,", "to: 'bob,", "to: “bob”,", "hidden: true", "ignore: ['a',",
    "web: {a: 1},",
    "}",
  ])
  func aToleratedSlipIsAWarningAndTheOtherKeysCount(slip: String) throws {
    let file = Array("{\nport: 1,\n\(slip)\nname: 'desk'\n}".utf8)
    let error = try #require(throws: ConfigurationError.self) { try load(file) }
    let configuration = try load(file, isTolerant: true)
    #expect(configuration.warnings == [error.description])
    #expect(configuration.settings.port == 1 && configuration.settings.name == "desk")
  }

  @Test func toleranceCoversALegacyEncodingANewerFormatAndAVariableButNoFlag() throws {
    let legacy = try load(Array("{port: 1 // ".utf8) + [0xE9, 0x0A, 0x7D], isTolerant: true)
    #expect(legacy.settings.port == 1 && legacy.warnings.count == 1)
    let newer = try load(Array("{port: 1, version: 2}".utf8), isTolerant: true)
    #expect(newer.settings == defaults && newer.warnings.count == 1)
    let variable = try load(Array("{port: 1}".utf8), environment: ["FERRY_PORT": "x"], isTolerant: true)
    #expect(variable.settings.port == 1 && variable.warnings.count == 1)
    #expect(throws: ConfigurationError.self) { try load([], flags: ["port": "x"], isTolerant: true) }
  }

  @Test func anExcludedPathStartsFromTheUsersHomeTheFileOrTheCurrentFolder() throws {
    let file = Array("{exclude: ['~/a/', '$HOME/*.key', '../b', 'c/d', '~*']}".utf8)
    let configuration = try load(file, flags: ["exclude": "../e"])
    #expect(
      configuration.settings.outboxRules.exclude
        == ["/home/me/a/", "/home/me/*.key", home["../b"], "c/d", "~*", "/here/../e"])
    #expect(configuration.warnings == [])
  }

  @Test func everyDoubtfulPatternIsNamed() throws {
    let warning = try #require(try load(Array("{exclude: ['!a', '~bob/b']}".utf8)).warnings.first)
    #expect(warning.contains("no negation") && warning.contains("Write the home folder out"))
  }
}
