import Glibc

extension LocalPath {
  /// Returns the absolute path with every symlink resolved. Throws if nothing exists at the path.
  package func resolved() throws(SystemError) -> LocalPath {
    var result: [CChar] = Array(repeating: 0, count: Int(PATH_MAX))
    try systemCall("read \"\(self)\"") { withCName(bytes) { realpath($0, &result) == nil ? -1 : Int32(0) } }
    return LocalPath(bytes: result.prefix { $0 != 0 }.map { UInt8(truncatingIfNeeded: $0) })
  }
}
