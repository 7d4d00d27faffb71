/// A path on this machine. The libraries and Ferry use it wherever they name a file or folder.
///
/// The path is kept and compared as bytes, and is never normalised. Linux names need not be UTF-8, and two
/// spellings that `String` considers equal name different files.
public struct LocalPath: Hashable, Sendable, ExpressibleByStringInterpolation, CustomStringConvertible {
  /// The bytes that are passed to the kernel, without a terminating NUL.
  public let bytes: [UInt8]

  /// Creates a path from raw bytes.
  public init(bytes: [UInt8]) { self.bytes = bytes }

  /// Creates a path from the UTF-8 bytes of `text`.
  public init(_ text: String) { bytes = Array(text.utf8) }

  /// Creates a path from a string literal.
  public init(stringLiteral text: String) { self.init(text) }

  /// The path for display, with control characters and invalid bytes escaped.
  public var description: String { printable(bytes) }

  /// The last component, ignoring trailing slashes. It is empty for the root.
  package var name: [UInt8] { components.last.map(Array.init) ?? [] }

  /// The path without its last component. The parent of `/` is `/`, and the parent of a bare name is `.`.
  package var parent: LocalPath {
    let rest: [UInt8] = Array(components.dropLast().joined(separator: [Self.slash]))
    if isAbsolute { return LocalPath(bytes: [Self.slash] + rest) }
    return rest.isEmpty ? "." : LocalPath(bytes: rest)
  }

  /// The folders that contain this absolute path, ordered from its parent to the root.
  package var ancestors: [LocalPath] {
    Array(sequence(first: self) { $0.parent == $0 ? nil : $0.parent }.dropFirst())
  }

  package var isAbsolute: Bool { bytes.first == Self.slash }
  package var components: [ArraySlice<UInt8>] { bytes.split(separator: Self.slash) }

  package func appending(_ name: some Collection<UInt8>) -> LocalPath {
    let separator: [UInt8] = bytes.isEmpty || bytes.last == Self.slash ? [] : [Self.slash]
    return LocalPath(bytes: bytes + separator + name)
  }

  package func appending(_ name: String) -> LocalPath { appending(name.utf8) }

  private static let slash = UInt8(ascii: "/")
}
