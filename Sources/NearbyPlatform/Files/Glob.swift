import Glibc

/// Returns whether `name` matches any of the shell patterns. A wildcard also matches a leading dot.
package func matchesAnyGlob(_ name: [UInt8], _ patterns: [String]) -> Bool {
  // Comparing a pattern's literal first or last byte rules out most names, at a fraction of the cost of
  // `fnmatch`.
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
