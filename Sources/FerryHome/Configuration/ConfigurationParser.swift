import NearbyPlatform

/// Reads one JSON object as people write it: with comments, trailing commas, single quotes and bare keys.
///
/// `JSONDecoder` reads the same, but cannot say on which line a key stands, or that it stands there twice.
struct ConfigurationParser {
  struct Entry {
    let key: String
    /// Nil for a nested object, which no setting takes.
    let value: SettingValue?
    let line: Int
    /// Where the value stands among the file's characters.
    let place: Range<Int>
  }

  private static let depthLimit: Int = 16
  /// Each slip can cost a pass over the rest of the file.
  private static let slipLimit: Int = 16
  private static let escapes: [Unicode.Scalar: Unicode.Scalar] = [
    "n": "\n", "t": "\t", "r": "\r", "b": "\u{8}", "f": "\u{C}", "\"": "\"", "'": "'", "\\": "\\", "/": "/",
  ]

  private let file: LocalPath
  private var rest: ArraySlice<Unicode.Scalar>
  private var line: Int = 1

  static func entries(in bytes: [UInt8], of file: LocalPath) throws(ConfigurationError) -> [Entry] {
    try object(in: try decodedText(bytes, of: file), of: file).entries
  }

  /// `start` is just after the opening brace, and nil if there are only blanks and comments.
  static func object(in text: [Unicode.Scalar], of file: LocalPath) throws(ConfigurationError) -> (
    entries: [Entry], start: Int?
  ) {
    var parser = ConfigurationParser(file: file, rest: text[...])
    try parser.skipBlanks()
    if parser.rest.isEmpty { return ([], nil) }
    guard parser.take("{") else { throw parser.expected("\"{\" to open the settings") }
    let start: Int = parser.rest.startIndex
    let entries: [Entry] = try parser.members(depth: 0)
    try parser.skipBlanks()
    guard parser.rest.isEmpty else { throw parser.expected("nothing after the closing \"}\"") }
    return (entries, start)
  }

  /// The members that can be read in a text with slips. After a slip it goes on at the next comma or line.
  static func salvagedEntries(in text: [Unicode.Scalar], of file: LocalPath) -> [Entry] {
    var parser = ConfigurationParser(file: file, rest: text[...])
    var entries: [Entry] = []
    var slips: Int = 0
    while slips < slipLimit, (try? parser.skipBlanks()) != nil, !parser.rest.isEmpty {
      if parser.take("{") || parser.take(",") { continue }
      var trial: ConfigurationParser = parser
      if let entry = try? trial.member(depth: 0) {
        entries.append(entry)
        parser = trial
      } else {
        slips += 1
        parser.rest = parser.rest.drop { $0 != "," && $0 != "\n" }
      }
    }
    return entries
  }

  private mutating func members(depth: Int) throws(ConfigurationError) -> [Entry] {
    var entries: [Entry] = []
    while try hasItem(before: "}", after: entries.last.map { "the value of \"\(printable($0.key))\"" }) {
      entries.append(try member(depth: depth))
    }
    return entries
  }

  private mutating func member(depth: Int) throws(ConfigurationError) -> Entry {
    let keyLine: Int = line
    let key: String = try quoted() ?? bareWord()
    try skipBlanks()
    guard take(":") else {
      throw expected(key.isEmpty ? "a key in quotes, or \"}\"" : "\":\" after \"\(printable(key))\"")
    }
    try skipBlanks()
    let start: Int = rest.startIndex
    let value: SettingValue? = try value(depth: depth)
    return Entry(key: key, value: value, line: keyLine, place: start..<rest.startIndex)
  }

  private mutating func hasItem(before end: Unicode.Scalar, after previous: String?)
    throws(ConfigurationError) -> Bool
  {
    try skipBlanks()
    if let previous, rest.first != end {
      guard take(",") else { throw expected("\",\" or \"\(end)\" after \(previous)") }
      try skipBlanks()
    }
    return !take(end)
  }

  private mutating func value(depth: Int) throws(ConfigurationError) -> SettingValue? {
    guard depth < Self.depthLimit else { throw failure("brackets nest more than \(Self.depthLimit) deep") }
    try skipBlanks()
    if take("{") {
      _ = try members(depth: depth + 1)
      return nil
    }
    if take("[") {
      var items: [SettingValue?] = []
      while try hasItem(before: "]", after: items.isEmpty ? nil : "an item of the list") {
        items.append(try value(depth: depth + 1))
      }
      return items.contains(nil) ? nil : .list(items.compactMap { $0 })
    }
    if let text = try quoted() { return SettingValue(text) }
    let word: String = bareWord()
    if word.lowercased() == "null" { return .null }
    if let isOn = Bool(word.lowercased()) { return .flag(isOn) }
    if Double(word) != nil { return .number(word) }
    throw word.isEmpty ? expected("a value") : failure("text needs quotes: write \"\(printable(word))\"")
  }

  private mutating func bareWord() -> String {
    var word = String.UnicodeScalarView()
    while let next = rest.first,
      next.properties.isAlphabetic || "0123456789_-+.$".unicodeScalars.contains(next)
    {
      word.append(rest.removeFirst())
    }
    return String(word)
  }

  private mutating func quoted() throws(ConfigurationError) -> String? {
    guard let quote = rest.first, take("\"") || take("'") else { return nil }
    var units: [UInt16] = []
    while !take(quote) {
      guard let next = rest.popFirst(), next != "\n" else { throw failure("a closing quote is missing") }
      units += next == "\\" ? try escaped() : Array(next.utf16)
    }
    guard let text = String(validating: units, as: UTF16.self) else {
      throw failure("a \\u escape is only half of a character")
    }
    return text
  }

  private mutating func escaped() throws(ConfigurationError) -> [UInt16] {
    let letter: Unicode.Scalar = rest.popFirst() ?? " "
    if let meaning = Self.escapes[letter] { return Array(meaning.utf16) }
    let digits = String(String.UnicodeScalarView(rest.prefix(4)))
    guard letter == "u", digits.utf8.count == 4, digits.allSatisfy(\.isHexDigit),
      let unit = UInt16(digits, radix: 16)
    else {
      throw failure(
        "\\\(printable(String(letter))) is not an escape. Write \\\\ for a backslash; a space needs none")
    }
    rest.removeFirst(4)
    return [unit]
  }

  private mutating func skipBlanks() throws(ConfigurationError) {
    while let next = rest.first {
      if next == "#" || rest.starts(with: ["/", "/"]) {
        rest = rest.drop { $0 != "\n" }
      } else if rest.starts(with: ["/", "*"]) {
        let unclosed: ConfigurationError = failure("a comment opens with /* and never closes")
        rest.removeFirst(2)
        while !rest.starts(with: ["*", "/"]) {
          guard !rest.isEmpty else { throw unclosed }
          advance()
        }
        rest.removeFirst(2)
      } else if next.properties.isWhitespace || ["\u{FEFF}", "\u{200B}", "\u{1A}"].contains(next) {
        advance()
      } else {
        return
      }
    }
  }

  private mutating func advance() {
    if rest.removeFirst() == "\n" { line += 1 }
  }

  private mutating func take(_ scalar: Unicode.Scalar) -> Bool {
    guard rest.first == scalar else { return false }
    advance()
    return true
  }

  private func expected(_ what: String) -> ConfigurationError {
    guard let next = rest.first else { return failure("expected \(what), but the file ends") }
    if "“”„‘’«»".unicodeScalars.contains(next) {
      return failure("\(next) is a typographic quote. Use a straight one (\")")
    }
    let found = String.UnicodeScalarView(rest.prefix(24).prefix { $0 != "\n" })
    return failure("expected \(what), but found: \(printable(String(found)))")
  }

  private func failure(_ cause: String) -> ConfigurationError {
    ConfigurationError(cause + ".").at("\(file), line \(line)")
  }
}
