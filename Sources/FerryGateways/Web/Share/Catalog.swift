import NearbyPlatform
import NearbyResources
import NearbyWire

/// What is shared: the items that the user named, as they were when the share began.
struct Catalog: Sendable {
  struct Item: Sendable {
    let name: [UInt8]
    /// Its entries in the source.
    let indices: Range<Int>
    let isArchive: Bool
    /// Of its files together.
    let size: Int64

    var fileName: [UInt8] { isArchive ? name + ".zip".utf8 : name }

    /// The plain name is for old clients, which might read anything else as part of the header.
    var disposition: String {
      let plain = String(percentEncoded(fileName).map { $0 == "%" ? "_" : $0 })
      let text = String(decoding: fileName, as: UTF8.self)
      return "attachment; filename=\"\(plain)\"; filename*=UTF-8''\(percentEncoded(text.utf8))"
    }
  }

  private struct Listing: Encodable {
    struct Row: Encodable {
      let name: String
      let size: Int64
      let files: Int
      let isFolder: Bool
    }

    let name: String
    let items: [Row]
  }

  let items: [Item]
  let everything: Item
  /// What the page shows, as JSON.
  let listing: [UInt8]
  /// Lets a client tell that a later range is of the same bytes.
  let entityTag: String = "\"\(Secret().text)\""
  private let source: SourceTree

  init(_ source: SourceTree, device: String) {
    let manifest: Manifest = source.manifest
    self.source = source
    items = zip(manifest.roots, manifest.roots.dropFirst() + [manifest.count]).map { root, end in
      Item(
        name: manifest.name(of: root), indices: root..<end, isArchive: manifest[root].kind != .file,
        size: (root..<end).reduce(0) { $0 + manifest[$1].size })
    }
    everything = Item(
      name: Array("Ferry".utf8), indices: manifest.indices, isArchive: true, size: manifest.totalBytes)
    let rows: [Listing.Row] = items.map { item in
      Listing.Row(
        name: printable(item.name), size: item.size,
        files: item.indices.count { manifest[$0].kind == .file }, isFolder: item.isArchive)
    }
    listing = encodeJSON(Listing(name: device, items: rows))
  }

  func open(_ item: Item) throws -> any Download {
    if item.isArchive { return ZipStream(item.indices, of: source) }
    return try SourceFile(item.indices.lowerBound, of: source)
  }
}
