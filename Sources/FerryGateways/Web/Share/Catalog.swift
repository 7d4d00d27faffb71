import NearbyPlatform
import NearbyResources
import NearbyWire

/// The items that a browser can download, as they were scanned when the share or the send began. `WebShare`
/// and `VisitorSend` create it, and `DownloadEndpoints` serves it. It never changes, so a resumed download
/// gets the same bytes or fails.
struct Catalog: Sendable {
  /// One download: a single file, or several entries as a ZIP archive.
  struct Item: Sendable {
    /// What tells one download from another. `isArchive` distinguishes a catalog's only file from the archive
    /// of all items, which has the same entries.
    struct ID: Hashable {
      let indices: Range<Int>
      let isArchive: Bool
    }

    let name: [UInt8]
    /// The indices of the item's entries in the source's manifest.
    let indices: Range<Int>
    let isArchive: Bool
    /// The total size of the item's files in bytes, without the overhead of an archive.
    let size: Int64

    var id: ID { ID(indices: indices, isArchive: isArchive) }
    var fileName: [UInt8] { isArchive ? name + ".zip".utf8 : name }

    /// The value of the `Content-Disposition` header. It gives the name in UTF-8, and also as plain ASCII for
    /// old clients, which could mistake other characters for header syntax.
    var disposition: String {
      let plain = String(percentEncoded(fileName).map { $0 == "%" ? "_" : $0 })
      let text = String(decoding: fileName, as: UTF8.self)
      return "attachment; filename=\"\(plain)\"; filename*=UTF-8''\(percentEncoded(text.utf8))"
    }
  }

  /// The JSON that lists the items for the page. Its `name` is this device's name.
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
  /// The ZIP archive of all items, for the page's "Download all" button.
  let everything: Item
  /// The encoded `Listing`, which answers `GET /info`.
  let listing: [UInt8]
  /// The `ETag` of every download. With it, a client that resumes can check that it gets the same content.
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
