import FerryGateways
import FerryHome
import NearbyPlatform
import NearbyResources
import NearbyWire

/// Files, folders or a stream in the form that a wormhole client takes: one file of a known length, which for
/// anything but a single file is a ZIP archive. `ClientConnection` reads it once. Its calls block.
struct ClientItem {
  /// The name of the folder in which several items arrive.
  private static let sharedName: String = "Ferry"

  let offer: JSONObject
  /// The number of bytes to send.
  let length: Int64
  /// The size of the content, without the overhead of an archive.
  let size: Int64
  /// The entries that a client cannot take.
  private(set) var skipped: [Omission] = []
  /// Reads the next bytes into a buffer that is no longer than what remains, and returns their count.
  let read: (UnsafeMutableRawBufferPointer) throws -> Int

  init(_ tree: SourceTree) throws {
    let manifest: Manifest = tree.manifest
    let name: [UInt8]? = manifest.roots.count == 1 ? manifest.name(of: 0) : nil
    let shownName: String = name.map { String(decoding: $0, as: UTF8.self) } ?? Self.sharedName
    size = manifest.totalBytes
    let content: SourceContent
    if manifest.count == 1, manifest[0].kind == .file {
      content = try SourceContent(file: 0, of: tree)
      offer = Self.offer(ofFile: shownName, size: size)
    } else {
      // A client would save a symlink as a file that holds its target.
      skipped = manifest.indices.filter { manifest[$0].kind == .link }.map {
        Omission(
          path: LocalPath(bytes: manifest.path(of: $0)), reason: "only another Ferry can take a symlink")
      }
      let kept: [Int] = manifest.indices.filter { manifest[$0].kind != .link }
      // Clients make the parents of each member themselves, and some mistake a folder's member for a file.
      let parents = Set<Int>(kept.compactMap(manifest.parent))
      let members: [Int] = kept.filter { !parents.contains($0) && (name == nil || $0 != 0) }
      content = SourceContent(archiving: members, of: tree, omittedBytes: name.map { $0.count + 1 } ?? 0)
      let folder: JSONObject = [
        "mode": "zipfile/deflated", "dirname": shownName, "zipsize": content.length, "numbytes": size,
        "numfiles": members.count { manifest[$0].kind == .file },
      ]
      offer = ["directory": folder]
    }
    length = content.length
    read = content.read
  }

  /// Copies a stream to a nameless file in `folder`, because an offer must state its length.
  init(spooling resource: Resource, in folder: LocalPath) async throws {
    let directory = try Directory(at: folder)
    let name: [UInt8] = Array("stream-\(resource.id)".utf8)
    let file: File = try directory.createFile(name, permissions: 0o600)
    try directory.remove(name)
    var written: Int64 = 0
    try await resource.readStream { data in
      try data.withUnsafeBytes { try file.write($0, at: written) }
      written += Int64(data.count)
    }
    offer = Self.offer(ofFile: resource.name, size: written)
    length = written
    size = written
    var position: Int64 = 0
    read = { buffer in
      let count: Int = try file.read(into: buffer, at: position)
      position += Int64(count)
      return count
    }
  }

  private static func offer(ofFile name: String, size: Int64) -> JSONObject {
    ["file": ["filename": name, "filesize": size] as JSONObject]
  }
}
