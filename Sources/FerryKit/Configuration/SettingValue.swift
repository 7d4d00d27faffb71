import Platform

/// A value as it was written in a flag, a variable or the file, before any setting gave it a meaning.
package enum SettingValue: Equatable, Sendable {
  case text([UInt8])
  /// Kept as spelled, so that a PIN keeps its leading zeros.
  case number(String)
  case flag(Bool)
  case list([SettingValue])
  case null

  package init(_ text: String) { self = .text(Array(text.utf8)) }

  /// The value as JSON that the configuration reader accepts and a terminal can show.
  package var json: String {
    switch self {
    case .text(let bytes): "\"" + Self.escaped(bytes) + "\""
    case .number(let digits): digits
    case .flag(let isOn): String(isOn)
    case .list(let items): "[" + items.map(\.json).joined(separator: ", ") + "]"
    case .null: "null"
    }
  }

  /// The text or number without the spaces around it.
  var word: String? {
    switch self {
    case .text(let bytes): String(validating: bytes, as: UTF8.self).map { trimmed($0) }
    case .number(let digits): digits
    case .flag, .list, .null: nil
    }
  }

  private static func escaped(_ bytes: [UInt8]) -> String {
    let text: String = String(validating: bytes, as: UTF8.self) ?? printable(bytes)
    return text.unicodeScalars.map { scalar in
      let plain: String = String(scalar)
      if scalar == "\"" || scalar == "\\" { return "\\" + plain }
      guard printable(plain) != plain else { return plain }
      return "\\u" + hexadecimal([scalar.value >> 8, scalar.value].map { UInt8(truncatingIfNeeded: $0) })
    }.joined()
  }
}

package func trimmed(_ text: some StringProtocol) -> String {
  String(text.drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
}
