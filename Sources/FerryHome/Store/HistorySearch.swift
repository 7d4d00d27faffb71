import NearbyPlatform
import NearbyWire

/// What `ferry history NAME` looks for: part of a path, a name or a title, in any case, or a transfer's ID.
package struct HistorySearch: Sendable {
  package typealias Match = (record: HistoryRecord, files: [FileList.File])

  private let wanted: [UInt8]

  package init(for name: [UInt8]) { wanted = Self.folded(name) }

  /// Nil unless the record or one of its files matches. A transfer's ID matches all its files.
  package func match(_ record: HistoryRecord) -> Match? {
    let isNamed: Bool = record.transfer?.utf8.elementsEqual(wanted) == true
    var files: [FileList.File] = []
    record.files.visit { file in
      if isNamed || matches(file.source) || matches(file.destination) { files.append(file) }
    }
    let hasWords: Bool = [record.name, record.title ?? "", record.detail ?? ""].contains {
      matches(Array($0.utf8))
    }
    return isNamed || hasWords || !files.isEmpty ? (record, files) : nil
  }

  private func matches(_ text: [UInt8]) -> Bool {
    let folded: [UInt8] = Self.folded(text)
    return folded.indices.contains { folded[$0...].starts(with: wanted) }
  }

  private static func folded(_ text: [UInt8]) -> [UInt8] {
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
