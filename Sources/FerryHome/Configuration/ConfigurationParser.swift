import NearbyPlatform

/// A parser for one JSON object that may have comments, trailing commas, single quotes and bare keys.
/// `ConfigurationFile` and `ConfigurationEdit` use it, and it does no I/O.
///
/// `JSONDecoder` can read such syntax too, but cannot report the line of a key or detect a duplicate key.
struct ConfigurationParser {
  /// One key of the object, with its value and its position in the file.
  struct Entry {
    let key: String
    /// The parsed value, or nil if it is or contains a nested object, which no setting accepts.
    let value: SettingValue?
    let line: Int
    /// The range of the value among the file's Unicode scalars.
    let place: Range<Int>
  }

  private static let depthLimit: Int = 16
  /// The number of syntax errors after which `salvagedEntries` stops. Each error can cost a pass over the
  /// rest of the file.
  private static let errorLimit: Int = 16
  private static let escapes: [Unicode.Scalar: Unicode.Scalar] = [
    "n": "\n", "t": "\t", "r": "\r", "b": "\u{8}", "f": "\u{C}", "\"": "\"", "'": "'", "\\": "\\", "/": "/",
  ]

  private let file: LocalPath
  /// The text that has not been parsed yet.
  private var rest: ArraySlice<Unicode.Scalar>
  private var line: Int = 1

  static func entries(in bytes: [UInt8], of file: LocalPath) throws(ConfigurationError) -> [Entry] {
    try object(in: try decodedText(bytes, of: file), of: file).entries
  }

  /// Parses `text` into its entries. `start` is the index just after the opening brace, or nil if the text
  /// has only white space and comments.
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

  /// Returns the entries that can be parsed in a text with syntax errors. After an error, parsing continues
  /// at the next comma or line.
  static func salvagedEntries(in text: [Unicode.Scalar], of file: LocalPath) -> [Entry] {
    var parser = ConfigurationParser(file: file, rest: text[...])
    var entries: [Entry] = []
    var errorCount: Int = 0
    while errorCount < errorLimit, (try? parser.skipBlanks()) != nil, !parser.rest.isEmpty {
      if parser.take("{") || parser.take(",") { continue }
      var trial: ConfigurationParser = parser
      if let entry = try? trial.member(depth: 0) {
        entries.append(entry)
        parser = trial
      } else {
        errorCount += 1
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

  /// Returns whether another item follows in a list or an object, and consumes the comma or the closing
  /// bracket `end`. `previous` describes the last item for error messages, and is nil before the first item.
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

  /// Parses one value. Returns nil if the value is or contains an object.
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

  /// Parses a string in double or single quotes. Returns nil if the next character is not a quote.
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

  /// Parses the escape that follows a backslash. Returns UTF-16 code units, because a `\u` escape can be half
  /// of a surrogate pair.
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

  /// Skips white space, comments and the invisible characters that editors leave behind: a byte-order mark, a
  /// zero-width space and the DOS end-of-file mark.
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

  /// Consumes the next character if it is `scalar`, and returns whether it was.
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
