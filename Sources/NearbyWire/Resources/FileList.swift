/// The source path, destination path and outcome of each file in a transfer. Symlinks count as files.
///
/// The list is packed as a tree of names, so it costs a few bytes for each file, and paths are built only by
/// `visit`. The history stores `bytes`, in the layout that docs/internals/storage.md gives. Any prefix of
/// those bytes is a valid list too.
package struct FileList: Hashable, Sendable {
  /// What happened to one file. The raw values are stored in the history.
  package enum Fate: UInt8, Sendable {
    case arrived, alreadyThere, leftOut
  }

  package struct File: Hashable, Sendable {
    package let source: [UInt8]
    /// The file's path on the receiver, or an empty path if the file was left out.
    package let destination: [UInt8]
    package let fate: Fate
    /// The length of the prefix of `destination` that is the path of the file's top-level item.
    package let rootLength: Int
  }

  /// The names and fates that a receiver gave to entries, by manifest index. A folder's fate applies to
  /// everything in it.
  package struct Placings: Sendable {
    package var names: [Int: [UInt8]] = [:]
    package var fates: [Int: Fate] = [:]

    package init() {}
  }

  private static let folderMark: UInt8 = 0x80
  private static let slash = UInt8(ascii: "/")

  package private(set) var bytes: [UInt8] = []
  /// The number of files in the list. It is zero for a list from `init(stored:)`.
  package private(set) var count: Int = 0
  /// The number of files that were left out. It is zero for a list from `init(stored:)`.
  package private(set) var leftOutCount: Int = 0

  package init(stored bytes: [UInt8] = []) { self.bytes = bytes }

  /// Lists the `entries` of `manifest`, which must be whole top-level items.
  ///
  /// `renamed` and `skipped` use offered paths, as a receipt does. A sender passes `sources`, the local path
  /// of each top-level entry by index. A receiver passes `inbox`, the folder that holds those entries.
  package init(
    _ entries: Range<Int>, of manifest: Manifest, renamed: [([UInt8], [UInt8])], skipped: [[UInt8]],
    placings: Placings = Placings(), sources: [Int: [UInt8]] = [:], inbox: [UInt8]? = nil
  ) {
    let newNames = Dictionary(renamed) { _, last in last }
    let missing = Set(skipped)
    var writer = ByteWriter()
    var folderFates: [Fate] = []
    for index in entries {
      let depth: Int = manifest.depth(of: index)
      let name: [UInt8] = manifest.name(of: index)
      let path: [UInt8] = newNames.isEmpty && missing.isEmpty ? [] : manifest.path(of: index)
      folderFates.removeLast(max(folderFates.count - depth, 0))
      var fate: Fate = placings.fates[index] ?? folderFates.last ?? .arrived
      if missing.contains(path) { fate = .leftOut }
      let source: [UInt8] = sources[index] ?? name
      var destination: [UInt8] = placings.names[index] ?? newNames[path] ?? name
      if depth == 0, let inbox {
        destination = (inbox.last == Self.slash ? inbox : inbox + [Self.slash]) + destination
      }
      let isFolder: Bool = manifest[index].kind == .folder
      writer.byte(isFolder ? Self.folderMark : fate.rawValue)
      writer.number(depth)
      writer.blob(source)
      writer.blob(destination == source ? [] : destination)
      if isFolder {
        folderFates.append(fate)
      } else {
        count += 1
        if fate == .leftOut { leftOutCount += 1 }
      }
    }
    bytes = writer.bytes
  }

  package init(joining lists: [FileList]) {
    for list in lists {
      bytes += list.bytes
      count += list.count
      leftOutCount += list.leftOutCount
    }
  }

  /// Calls `body` for each file, in order. Stops at the first entry that is truncated or invalid.
  package func visit(_ body: (File) -> Void) {
    bytes.withUnsafeBytes { buffer in
      var reader = ByteReader(buffer)
      var folders: [File] = []
      while let mark = try? reader.byte(), let depth: Int = try? reader.number(atMost: folders.count),
        let name = try? reader.blob(atMost: buffer.count),
        let newName = try? reader.blob(atMost: buffer.count)
      {
        folders.removeLast(folders.count - depth)
        let fate = Fate(rawValue: mark) ?? .arrived
        let source: [UInt8] = Self.path(of: name, in: folders.last?.source)
        let destination: [UInt8] = Self.path(
          of: newName.isEmpty ? name : newName, in: folders.last?.destination)
        let entry = File(
          source: source, destination: fate == .leftOut ? [] : destination, fate: fate,
          rootLength: folders.first?.rootLength ?? destination.count)
        if mark == Self.folderMark { folders.append(entry) } else { body(entry) }
      }
    }
  }

  private static func path(of name: [UInt8], in folder: [UInt8]?) -> [UInt8] {
    guard let folder else { return name }
    return folder + [slash] + name
  }
}
