import Glibc

/// Whether a name matches any of the shell patterns. A leading dot is not special.
package func matchesAnyGlob(_ name: [UInt8], _ patterns: [String]) -> Bool {
  withCName(name) { name in patterns.contains { fnmatch($0, name, 0) == 0 } ? 1 : Int32(0) } == 1
}
