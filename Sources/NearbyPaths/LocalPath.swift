/// A path on this machine, kept as bytes: Linux names need not be UTF-8, and two spellings that
/// `String` calls equal are different files.
public struct LocalPath: Hashable, Sendable, ExpressibleByStringInterpolation, CustomStringConvertible {
  /// The path as the kernel sees it.
  public let bytes: [UInt8]

  /// A path from raw bytes.
  public init(bytes: [UInt8]) { self.bytes = bytes }

  /// A path from the UTF-8 bytes of `text`.
  public init(_ text: String) { bytes = Array(text.utf8) }

  /// A path from a literal.
  public init(stringLiteral text: String) { self.init(text) }

  /// The path for display, with control characters and invalid bytes escaped.
  public var description: String { printable(bytes) }

  /// The last component, ignoring trailing slashes. Empty for the root.
  package var name: [UInt8] { components.last.map(Array.init) ?? [] }

  /// The path without its last component.
  package var parent: LocalPath {
    let rest: [UInt8] = Array(components.dropLast().joined(separator: [Self.slash]))
    if isAbsolute { return LocalPath(bytes: [Self.slash] + rest) }
    return rest.isEmpty ? "." : LocalPath(bytes: rest)
  }

  /// The folders around an absolute path, from its parent to the root.
  package var ancestors: [LocalPath] {
    Array(sequence(first: self) { $0.parent == $0 ? nil : $0.parent }.dropFirst())
  }

  package var isAbsolute: Bool { bytes.first == Self.slash }
  package var components: [ArraySlice<UInt8>] { bytes.split(separator: Self.slash) }

  package func appending(_ name: some Collection<UInt8>) -> LocalPath {
    LocalPath(bytes: bytes + (bytes.isEmpty || bytes.last == Self.slash ? [] : [Self.slash]) + name)
  }

  package func appending(_ name: String) -> LocalPath { appending(name.utf8) }

  private static let slash = UInt8(ascii: "/")
}
