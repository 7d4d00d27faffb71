import NearbyPlatform

/// The operands of a steering command: IDs, names in any letter case, and shell patterns.
struct NameList {
  private let words: Set<String>
  private let patterns: [String]

  init(_ words: [String]) {
    self.words = Set(words.map { printable($0).lowercased() })
    patterns = words.filter(Self.isPattern)
  }

  static func isPattern(_ word: String) -> Bool { word.utf8.contains(where: "*?[".utf8.contains) }

  /// An outbox item's name without its folder, which is what its transfer is called.
  static func lastPart(of name: String) -> String {
    name.utf8.lastIndex(of: UInt8(ascii: "/")).map {
      String(decoding: name.utf8[$0...].dropFirst(), as: UTF8.self)
    } ?? name
  }

  func matches(id: String, name: String) -> Bool {
    (!id.isEmpty && words.contains(id))
      || [name, Self.lastPart(of: name)].contains {
        words.contains($0.lowercased()) || (!patterns.isEmpty && matchesAnyGlob(Array($0.utf8), patterns))
      }
  }
}
