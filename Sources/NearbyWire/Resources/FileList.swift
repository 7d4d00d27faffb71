/// Where each file of a transfer came from and where it is now. Links count as files.
///
/// It is packed as a tree of names, so making one costs a few bytes for each file, and paths are put together only
/// when it is read. The history stores `bytes`; docs/internals/storage.md gives the layout. Any prefix of them is a list too.
package struct FileList: Hashable, Sendable {
  package enum Fate: UInt8, Sendable {
    case arrived, alreadyThere, leftOut
  }

  package struct File: Hashable, Sendable {
    package let source: [UInt8]
    /// Empty for a file that was left out.
    package let destination: [UInt8]
    package let fate: Fate
    /// How many bytes of `destination` are the path of its top-level item.
    package let rootLength: Int
  }

  /// What a receiver knows of single entries, by their index. A folder's fate is that of all in it.
  package struct Placings: Sendable {
    package var names: [Int: [UInt8]] = [:]
    package var fates: [Int: Fate] = [:]

    package init() {}
  }

  private static let folderMark: UInt8 = 0x80
  private static let slash = UInt8(ascii: "/")

  package private(set) var bytes: [UInt8] = []
  /// The counts are those of a list that was made here, and are zero for one that was stored.
  package private(set) var count: Int = 0
  package private(set) var leftOutCount: Int = 0

  package init(stored bytes: [UInt8] = []) { self.bytes = bytes }

  /// Lists some whole top-level entries of a manifest.
  ///
  /// `renamed` and `skipped` go by offered path, as a receipt gives them. `sources` has the paths of the top-level
  /// entries on a sender, and `inbox` is the folder that holds them on a receiver.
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

  /// Stops at the first entry that is cut short or makes no sense.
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
