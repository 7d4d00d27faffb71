import NearbyPlatform

/// A value that can be written as JSON in the output of `--json`. A conforming type must escape every
/// character that is unsafe to print on a terminal.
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

/// A JSON object for the output of `--json`, written as a dictionary literal and joined with `+`.
///
/// Unlike `JSONEncoder`, it keeps the keys in the order given and escapes every character that is unsafe on a
/// terminal. It does not detect duplicate keys.
package struct JSONObject: JSONValue, ExpressibleByDictionaryLiteral {
  /// The capacity to reserve for an object, which is enough for a typical event about a transfer.
  private static let usualBytes: Int = 384

  /// The encoded members, each preceded by a comma so that two objects can be joined by concatenation.
  private var members: [UInt8] = []

  /// Creates an object from `pairs`, and leaves out the members whose value is nil.
  package init(dictionaryLiteral pairs: (String, (any JSONValue)?)...) {
    members.reserveCapacity(Self.usualBytes)
    for case (let key, let value?) in pairs {
      members.append(UInt8(ascii: ","))
      key.writeJSON(to: &members)
      members.append(UInt8(ascii: ":"))
      value.writeJSON(to: &members)
    }
  }

  /// The object as one line of JSON, without a line break.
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
    if utf8.withContiguousStorageIfAvailable({ $0.allSatisfy(needsNoEscape) }) == true {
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

private func needsNoEscape(_ byte: UInt8) -> Bool {
  isPrintableASCII(byte) && byte != UInt8(ascii: "\"") && byte != UInt8(ascii: "\\")
}

extension LocalPath: JSONValue {
  /// Writes the exact path as a JSON string, so that a script can open it. A path that is not UTF-8 is
  /// written in its escaped display form.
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
