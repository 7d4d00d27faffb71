/// The colours and symbols that the terminal supports. `Screen` chooses the theme from the environment. The
/// default theme is plain ASCII without colour, and is safe for any output.
struct Theme: Sendable {
  /// A text style, whose raw value is its ANSI SGR code.
  enum Colour: String {
    case bold = "1"
    case faint = "2"
    case red = "31"
    case green = "32"
    case yellow = "33"
    case cyan = "36"
  }

  var hasColour: Bool = false
  var hasUnicode: Bool = false

  var ellipsis: String { hasUnicode ? "…" : ".." }
  var outgoing: String { hasUnicode ? "→" : "->" }
  var incoming: String { hasUnicode ? "←" : "<-" }

  /// Returns `text` in `colour`. The text is unchanged if `colour` is nil or the terminal has no colour.
  func paint(_ text: String, _ colour: Colour?) -> String {
    guard hasColour, let colour, !text.isEmpty else { return text }
    return "\u{1B}[\(colour.rawValue)m\(text)\u{1B}[0m"
  }

  /// Returns a bar of exactly `width` columns, of which `fraction` is filled.
  func bar(filled fraction: Double, width: Int) -> String {
    let inner: Int = max(0, hasUnicode ? width : width - 2)
    let done = Int(Double(inner) * min(max(fraction, 0), 1))
    let full: String = paint(String(repeating: hasUnicode ? "█" : "#", count: done), .cyan)
    let empty: String = paint(String(repeating: hasUnicode ? "░" : "-", count: inner - done), .faint)
    return hasUnicode ? full + empty : "[\(full)\(empty)]"
  }
}

extension Theme {
  /// Creates the theme for a terminal. `NO_COLOR` turns colour off, and Unicode symbols need a UTF-8 locale.
  init(terminalWith environment: [String: [UInt8]]) {
    let locale: [UInt8] =
      ["LC_ALL", "LC_CTYPE", "LANG"].compactMap { environment[$0] }.first { !$0.isEmpty } ?? []
    self.init(
      hasColour: environment["NO_COLOR", default: []].isEmpty,
      hasUnicode: String(decoding: locale, as: UTF8.self).lowercased().contains("utf"))
  }
}
