import Nearby
import NearbyPlatform
import NearbyWire

/// The files, folders and symlinks of an offer. Each folder comes before its contents.
public struct ResourceEntries: RandomAccessCollection, Sendable {
  /// One file, folder or symlink of an offer.
  public struct Entry: Sendable {
    /// The type of file system object that an entry is.
    public enum Kind: Sendable {
      /// A regular file.
      case file
      /// A folder.
      case folder
      /// A symlink, which is never followed.
      case link
    }

    /// The entry's path, relative to the inbox.
    public let path: LocalPath
    /// The size in bytes, which is 0 for folders and symlinks.
    public let size: Int64
    /// Whether the entry is a file, a folder or a symlink.
    public let kind: Kind
    package let modified: FileTime
    /// The path that a symlink points to, or nil for a file or a folder.
    package var target: LocalPath?
    package var isExecutable: Bool = false
  }

  let manifest: Manifest

  package func fileCount(in range: Range<Int>? = nil) -> Int { manifest.fileCount(in: range ?? indices) }

  /// The position of the first entry.
  public var startIndex: Int { 0 }

  /// The position after the last entry.
  public var endIndex: Int { manifest.count }

  /// The entry at a position. Its path is built anew on each access.
  public subscript(index: Int) -> Entry {
    let attributes: Manifest.Attributes = manifest[index]
    let kind: Entry.Kind =
      switch attributes.kind {
      case .file: .file
      case .folder: .folder
      case .link: .link
      }
    return Entry(
      path: LocalPath(bytes: manifest.path(of: index)), size: attributes.size, kind: kind,
      modified: attributes.modified,
      target: kind == .link ? LocalPath(bytes: manifest.symlinkTarget(of: index)) : nil,
      isExecutable: kind == .file && attributes.permissions & 0o111 != 0)
  }
}

extension ResourceEntries.Entry {
  /// Creates an entry from its parts, for tests and previews.
  public init(path: LocalPath, size: Int64, kind: Kind) {
    self.init(path: path, size: size, kind: kind, modified: FileTime(seconds: 0))
  }
}

extension Manifest.Attributes {
  var modified: FileTime { FileTime(seconds: seconds, nanoseconds: nanoseconds) }
}
