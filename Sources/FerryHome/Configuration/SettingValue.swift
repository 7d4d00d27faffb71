import NearbyPlatform

/// A value as it was written in a flag, an environment variable or the configuration file. A `ValueFormat`
/// converts it to a setting's type. Text is kept as bytes, because a path need not be UTF-8.
package enum SettingValue: Equatable, Sendable {
  case text([UInt8])
  /// A number, kept as it was spelled so that a PIN keeps its leading zeros.
  case number(String)
  case flag(Bool)
  case list([SettingValue])
  case null

  package init(_ text: String) { self = .text(Array(text.utf8)) }

  /// The value as JSON text that `ConfigurationParser` can read back and that is safe to print on a terminal.
  package var json: String {
    switch self {
    case .text(let bytes): LocalPath(bytes: bytes).jsonText
    case .number(let digits): digits
    case .flag(let isOn): String(isOn)
    case .list(let items): "[" + items.map(\.json).joined(separator: ", ") + "]"
    case .null: "null"
    }
  }

  /// The items of a list. Any other value counts as a list of one item.
  var items: [SettingValue] { if case .list(let items) = self { items } else { [self] } }

  /// The text or number without the white space around it. It is nil for other cases, and for text that is
  /// not UTF-8.
  var word: String? {
    switch self {
    case .text(let bytes): String(validating: bytes, as: UTF8.self).map { trimmed($0) }
    case .number(let digits): digits
    case .flag, .list, .null: nil
    }
  }
}

/// Returns `text` without leading and trailing white space.
package func trimmed(_ text: some StringProtocol) -> String {
  String(text.drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
}
