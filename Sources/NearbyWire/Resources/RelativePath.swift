/// A relative path whose names cannot lead out of the folder that it is resolved in. Paths from a peer are
/// parsed into this type, which validates every name on creation.
package struct RelativePath: Hashable, Sendable {
  /// The names in the path. There is at least one.
  package let components: [[UInt8]]

  /// Parses names joined by single slashes.
  package init(_ bytes: [UInt8]) throws(WireError) {
    guard bytes.first != Self.slash else { throw WireError("a path is absolute") }
    let parts: [ArraySlice<UInt8>] = bytes.split(
      separator: Self.slash, maxSplits: ResourceLimits.depth, omittingEmptySubsequences: false)
    guard parts.count <= ResourceLimits.depth else {
      throw WireError("a path is more than \(ResourceLimits.depth) folders deep")
    }
    for part in parts { try Self.validate(name: part) }
    components = parts.map(Array.init)
  }

  package var bytes: [UInt8] { Array(components.joined(separator: [Self.slash])) }

  /// Throws unless `name` is a valid file name: 1 to 255 bytes, without a slash or NUL, and neither `.` nor
  /// `..`.
  package static func validate(name: some Collection<UInt8>) throws(WireError) {
    guard !name.isEmpty else { throw WireError("a name is empty") }
    guard name.count <= ResourceLimits.nameLength else {
      throw WireError("a name is longer than \(ResourceLimits.nameLength) bytes")
    }
    guard name.count > 2 || name.contains(where: { $0 != UInt8(ascii: ".") }) else {
      throw WireError("a name is \".\" or \"..\", which could leave the folder")
    }
    guard !name.contains(where: { $0 == slash || $0 == 0 }) else {
      throw WireError("a name contains a slash or a NUL byte")
    }
  }

  private static let slash = UInt8(ascii: "/")
}
