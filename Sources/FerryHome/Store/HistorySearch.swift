import NearbyPlatform
import NearbyWire

/// The search of `ferry history NAME`. It matches a transfer's ID exactly, or any part of a name, title,
/// detail or file path in any letter case.
package struct HistorySearch: Sendable {
  package typealias Match = (record: HistoryRecord, files: [FileList.File])

  private let wanted: [UInt8]

  package init(for name: [UInt8]) { wanted = Self.lowercased(name) }

  /// Returns `record` with its matching files, or nil if nothing in it matches. A search for the transfer's
  /// ID matches all of its files.
  package func match(_ record: HistoryRecord) -> Match? {
    let matchesID: Bool = record.transfer?.utf8.elementsEqual(wanted) == true
    var files: [FileList.File] = []
    record.files.visit { file in
      if matchesID || matches(file.source) || matches(file.destination) { files.append(file) }
    }
    let matchesText: Bool = [record.name, record.title ?? "", record.detail ?? ""].contains {
      matches(Array($0.utf8))
    }
    return matchesID || matchesText || !files.isEmpty ? (record, files) : nil
  }

  private func matches(_ text: [UInt8]) -> Bool {
    let lower: [UInt8] = Self.lowercased(text)
    return lower.indices.contains { lower[$0...].starts(with: wanted) }
  }

  /// Returns `text` in lower case. ASCII is converted without building a `String`, because a search may cover
  /// many paths.
  private static func lowercased(_ text: [UInt8]) -> [UInt8] {
    guard text.allSatisfy({ $0 < 0x80 }) else {
      return Array(String(decoding: text, as: UTF8.self).lowercased().utf8)
    }
    return text.map { (UInt8(ascii: "A")...UInt8(ascii: "Z")).contains($0) ? $0 | 0x20 : $0 }
  }
}

extension FileList.File {
  package var json: JSONObject {
    let isLeftOut: Bool = fate == .leftOut
    return [
      "source": LocalPath(bytes: source), "path": isLeftOut ? nil : LocalPath(bytes: destination),
      "leftOut": isLeftOut,
    ]
  }
}
