import Glibc

extension LocalPath {
  /// Returns the absolute path with every symlink resolved. Throws if nothing exists at the path.
  package func resolved() throws(SystemError) -> LocalPath {
    var result: [CChar] = Array(repeating: 0, count: Int(PATH_MAX))
    try systemCall("read \"\(self)\"") { withCName(bytes) { realpath($0, &result) == nil ? -1 : Int32(0) } }
    return LocalPath(bytes: result.prefix { $0 != 0 }.map { UInt8(truncatingIfNeeded: $0) })
  }

  /// This absolute path with its symlinks resolved up to the first component that does not exist.
  package var resolvedAsFarAsItExists: LocalPath {
    var real: LocalPath = "/"
    var rest: ArraySlice<ArraySlice<UInt8>> = components[...]
    while let name = rest.first, let next = try? real.appending(name).resolved() {
      real = next
      rest.removeFirst()
    }
    return rest.reduce(real) { $0.appending($1) }
  }
}
