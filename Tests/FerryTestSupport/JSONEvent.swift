import Foundation

/// One line of `--json` output.
///
/// Invariant behind `@unchecked Sendable`: `fields` holds only immutable JSON values.
package struct JSONEvent: @unchecked Sendable, CustomStringConvertible {
  package let fields: [String: Any]
  package let description: String

  /// Passes over lines that are not JSON objects, such as one still being written.
  static func parse(lines: String) -> [JSONEvent] {
    lines.utf8.split(separator: UInt8(ascii: "\n")).compactMap { line in
      guard let fields = try? JSONSerialization.jsonObject(with: Data(line)) as? [String: Any] else {
        return nil
      }
      return JSONEvent(fields: fields, description: String(decoding: line, as: UTF8.self))
    }
  }

  package var name: String? { self["event"] }

  package subscript(key: String) -> String? { fields[key] as? String }

  package func number(_ key: String) -> Int? { fields[key] as? Int }
}
