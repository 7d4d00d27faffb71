import NearbyPlatform

/// Something that can be a value in Ferry's JSON output.
package protocol JSONValue: Sendable {
  func writeJSON(to output: inout [UInt8])
}

extension JSONValue {
  package var jsonText: String {
    var output: [UInt8] = []
    writeJSON(to: &output)
    return String(decoding: output, as: UTF8.self)
  }
}

/// A JSON object that keeps its keys in order and is safe to print on a terminal.
package struct JSONObject: JSONValue, ExpressibleByDictionaryLiteral {
  /// Room for an event about a transfer.
  private static let usualBytes: Int = 384

  /// The members as text, each after a comma.
  private var members: [UInt8] = []

  /// Members whose value is nil are left out.
  package init(dictionaryLiteral pairs: (String, (any JSONValue)?)...) {
    members.reserveCapacity(Self.usualBytes)
    for case (let key, let value?) in pairs {
      members.append(UInt8(ascii: ","))
      key.writeJSON(to: &members)
      members.append(UInt8(ascii: ":"))
      value.writeJSON(to: &members)
    }
  }

  /// The object on one line, without the line break.
  package var line: String { jsonText }

  package func writeJSON(to output: inout [UInt8]) {
    output.append(UInt8(ascii: "{"))
    output += members.dropFirst()
    output.append(UInt8(ascii: "}"))
  }

  package static func + (left: consuming JSONObject, right: JSONObject) -> JSONObject {
    left.members += right.members
    return left
  }
}

extension String: JSONValue {
  package func writeJSON(to output: inout [UInt8]) {
    output.append(UInt8(ascii: "\""))
    if utf8.withContiguousStorageIfAvailable({ $0.allSatisfy(standsForItself) }) == true {
      output += utf8
    } else {
      for scalar in unicodeScalars { Self.write(scalar, to: &output) }
    }
    output.append(UInt8(ascii: "\""))
  }

  private static func write(_ scalar: Unicode.Scalar, to output: inout [UInt8]) {
    if scalar == "\"" || scalar == "\\" { output.append(UInt8(ascii: "\\")) }
    guard !isPrintable(scalar) else {
      output += scalar.utf8
      return
    }
    for unit in scalar.utf16 { output += ("\\u" + hexadecimal([UInt8(unit >> 8), UInt8(unit & 0xFF)])).utf8 }
  }
}

private func standsForItself(_ byte: UInt8) -> Bool {
  isPrintableASCII(byte) && byte != UInt8(ascii: "\"") && byte != UInt8(ascii: "\\")
}

extension LocalPath: JSONValue {
  /// The exact path, so that a script can open it; only a path that is not UTF-8 is escaped as for display.
  package func writeJSON(to output: inout [UInt8]) {
    (String(validating: bytes, as: UTF8.self) ?? description).writeJSON(to: &output)
  }
}

extension Bool: JSONValue { package func writeJSON(to output: inout [UInt8]) { output += description.utf8 } }
extension Int: JSONValue { package func writeJSON(to output: inout [UInt8]) { output += description.utf8 } }
extension Int64: JSONValue { package func writeJSON(to output: inout [UInt8]) { output += description.utf8 } }

extension Array: JSONValue where Element: JSONValue {
  package func writeJSON(to output: inout [UInt8]) {
    output.append(UInt8(ascii: "["))
    for (index, element) in enumerated() {
      if index > 0 { output.append(UInt8(ascii: ",")) }
      element.writeJSON(to: &output)
    }
    output.append(UInt8(ascii: "]"))
  }
}
