import Nearby
import NearbyPlatform
import NearbyResources

@testable import FerryHome
@testable import FerryKit
@testable import ferry

extension Parser {
  static let userInput: [Parser] = [configuration, arguments, peer, keys, display, textFile, exclude]

  private static let configurationSample = """
    // A comment.
    { "version": 1, port: 23779, "name": 'caf\\u00e9', "interface": ["eth0",], /* another */ "hidden": false,
      "inbox": "~/My Inbox", "limit": "5 MB/s", "partial-expiry": "7 days", "timeout": 1.5e1, "to": null, }
    """

  /// Gives every value to every setting, so that no format hides behind a key that must first be guessed.
  private static let configuration = Parser(
    "configuration",
    samples: [
      bytes(configurationSample),
      [0xFF, 0xFE] + configurationSample.utf16.flatMap { [UInt8($0 & 0xFF), UInt8($0 >> 8)] },
    ]
  ) { input in
    var settings = Settings(home: "/home", name: "alice")
    let base = PathBase(userHome: "/home", folder: "/etc")
    for value in try ConfigurationParser.entries(in: input, of: "config.json").compactMap(\.value) {
      for setting in Setting.all {
        try? setting.apply(value, base, &settings)
        _ = setting.value(settings).json
      }
    }
  }

  private static let arguments = Parser(
    "arguments",
    samples: ["send a --to bob --limit=5M --timeout 3 -- -b", "--json run --accept all", "help"].map(bytes)
  ) { input in
    let words = input.split(separator: UInt8(ascii: " "), omittingEmptySubsequences: false).map(Array.init)
    let invocation = Invocation(words)
    _ = invocation.settingFlags
    _ = CompletionCandidates(words: words)
    try requireHarmless(invocation.problem?.message.filter { $0 != "\n" } ?? "")
  }

  private static let id = PeerID(bytes: Array(repeating: 7, count: 32))?.description ?? ""

  private static let peer = Parser(
    "peer", texts: ["bob", "10.0.0.2:23779", "\(id)@[fe80::1%eth0]:80", "localsend:Nice Orange", id]
  ) { text in
    _ = try? ServiceType(text)
    if let id = try? PeerID(text) { try require("an ID survives printing", (try? PeerID("\(id)")) == id) }
    if let address = try? Address(text, defaultPort: 1) {
      try require("an address survives printing", (try? Address("\(address)")) == address)
      _ = SocketAddress(numeric: address.host, port: address.port)
    }
    try requireHarmless(try PeerQuery(text).description)
  }

  private static let textFile = Parser(
    "text-file", samples: [bytes("\u{FEFF}café\r\n"), [0xFF, 0xFE, 104, 0]]
  ) {
    try require("a text has no NUL", !(try Payload.text(in: $0, of: "the file")).utf8.contains(0))
  }

  private static let exclude = Parser("exclude", texts: ["*.o", "./src/**/[a-c]?/", "**/**/b/**"]) {
    _ = ExcludePatterns([$0]).match(bytes("a.o"), isFolder: true, within: ["src", "b", "b"].map(bytes))
  }

  private static let keys = Parser("keys", samples: [bytes("a\u{1B}[A\u{1B}OBé\u{7F}\r")]) { input in
    var decoder = KeyDecoder()
    _ = decoder.keys(in: input.prefix(input.count / 2))
    _ = decoder.keys(in: input.dropFirst(input.count / 2))
  }

  private static let display = Parser("printable", samples: [bytes("名前\u{202E}\u{1B}[2J") + [0xFF]]) {
    input in
    try requireHarmless(printable(input))
  }

  static func requireHarmless(_ text: String) throws {
    try require(
      "shown text has no control characters",
      !text.unicodeScalars.contains {
        $0.value < 0x20 || (0x7F...0x9F).contains($0.value) || $0.value == 0x202E
      })
  }
}
