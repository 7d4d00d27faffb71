import NearbyPlatform

/// One file, folder or symlink of an offer, as it is listed for the user.
package struct OfferedEntry: Hashable, Sendable, Codable {
  package enum Kind: String, Sendable, Codable { case file, folder, link }

  package let path: LocalPath
  package let size: Int64
  package let kind: Kind
  /// The target of a symlink, or nil for any other entry.
  package let target: LocalPath?
  package let isExecutable: Bool

  package init(
    path: LocalPath, size: Int64, kind: Kind = .file, target: LocalPath? = nil, isExecutable: Bool = false
  ) {
    self.path = path
    self.size = size
    self.kind = kind
    self.target = target
    self.isExecutable = isExecutable
  }

  /// The entry's path, followed by its target if it is a symlink and by a note if it is executable.
  package var label: String {
    path.description + (target.map { " -> \($0)" } ?? "") + (isExecutable ? "  (executable)" : "")
  }
}

/// All entries of an offer, for the prompt and for `ferry accept --list`. Each entry is converted when it is
/// read, so that a long manifest is not held in memory twice.
package struct OfferedEntries: RandomAccessCollection, Sendable {
  package let startIndex: Int = 0
  package let endIndex: Int
  private let entry: @Sendable (Int) -> OfferedEntry

  package init(count: Int, entry: @escaping @Sendable (Int) -> OfferedEntry) {
    endIndex = count
    self.entry = entry
  }

  package init(_ entries: [OfferedEntry]) { self.init(count: entries.count) { entries[$0] } }

  package subscript(position: Int) -> OfferedEntry { entry(position) }
}
