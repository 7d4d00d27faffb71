import Glibc

/// Whether a name matches any of the shell patterns. A leading dot is not special.
package func matchesAnyGlob(_ name: [UInt8], _ patterns: [String]) -> Bool {
  // A pattern's plain first or last byte rules most names out, at a fraction of the cost of `fnmatch`.
  func rulesOut(_ byte: UInt8?, _ actual: UInt8?) -> Bool {
    switch byte {
    case actual, UInt8(ascii: "*"), UInt8(ascii: "?"), UInt8(ascii: "["), UInt8(ascii: "]"),
      UInt8(ascii: "\\"):
      false
    default: true
    }
  }
  return patterns.contains { pattern in
    if rulesOut(pattern.utf8.first, name.first) || rulesOut(pattern.utf8.last, name.last) { return false }
    return withCName(name) { fnmatch(pattern, $0, 0) } == 0
  }
}
