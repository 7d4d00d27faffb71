import NearbyPlatform

/// Something that can be a value in Ferry's JSON output.
package protocol JSONValue: Sendable {
  var jsonText: String { get }
}

/// A JSON object that keeps its keys in order and is safe to print on a terminal.
package struct JSONObject: JSONValue, ExpressibleByDictionaryLiteral {
  private var members: [String]

  /// Members whose value is nil are left out.
  package init(dictionaryLiteral members: (String, (any JSONValue)?)...) {
    self.members = members.compactMap { key, value in value.map { "\(key.jsonText):\($0.jsonText)" } }
  }

  /// The object on one line, without the line break.
  package var line: String { "{\(members.joined(separator: ","))}" }
  package var jsonText: String { line }

  package static func + (left: JSONObject, right: JSONObject) -> JSONObject {
    var sum: JSONObject = left
    sum.members += right.members
    return sum
  }
}

extension String: JSONValue {
  package var jsonText: String {
    var text: String = "\""
    for scalar in unicodeScalars {
      if scalar == "\"" || scalar == "\\" {
        text += "\\\(scalar)"
      } else if (0x20..<0x7F).contains(scalar.value) || printable(scalar.utf8).utf8.elementsEqual(scalar.utf8)
      {
        text.unicodeScalars.append(scalar)
      } else {
        text += scalar.utf16.map { "\\u" + hexadecimal([UInt8($0 >> 8), UInt8($0 & 0xFF)]) }.joined()
      }
    }
    return text + "\""
  }
}

extension LocalPath: JSONValue {
  /// The exact path, so that a script can open it; only a path that is not UTF-8 is escaped as for display.
  package var jsonText: String { (String(validating: bytes, as: UTF8.self) ?? description).jsonText }
}

extension Bool: JSONValue { package var jsonText: String { description } }
extension Int: JSONValue { package var jsonText: String { description } }
extension Int64: JSONValue { package var jsonText: String { description } }
extension Array: JSONValue where Element: JSONValue {
  package var jsonText: String { "[\(map(\.jsonText).joined(separator: ","))]" }
}
