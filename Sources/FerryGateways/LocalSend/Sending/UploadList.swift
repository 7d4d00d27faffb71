import Nearby
import NearbyResources
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyWire

/// A resource in the only terms that LocalSend has: files with UTF-8 names.
struct UploadList: Sendable {
  struct Item: Sendable {
    /// Its entry in the source; nil for a message.
    let index: Int?
    let version: DeliveryRecord.Version

    var id: String { "f\(index ?? 0)" }
    var name: String { String(decoding: version.path, as: UTF8.self) }
    var path: LocalPath { LocalPath(bytes: version.path) }
  }

  let text: String?
  let source: SourceTree?
  private(set) var items: [Item] = []
  private(set) var leftOut: [Omission]

  init(_ resource: Resource) throws {
    (text, source, leftOut) = (resource.text, resource.tree, resource.leftOut)
    if let text {
      let name: [UInt8] = Array("\(Secret().text).txt".utf8)
      items = [Item(index: nil, version: .init(path: name, size: Int64(text.utf8.count), modified: .now))]
      return
    }
    guard let manifest = source?.manifest else {
      throw NearbyError(
        .invalidArgument, "LocalSend must know a file's size in advance. Save the stream to a file first.")
    }
    for index in manifest.indices {
      let (entry, path): (Manifest.Attributes, [UInt8]) = (manifest[index], manifest.path(of: index))
      if entry.kind == .file {
        let modified: FileTime = FileTime(seconds: entry.seconds, nanoseconds: entry.nanoseconds)
        items.append(Item(index: index, version: .init(path: path, size: entry.size, modified: modified)))
      } else if entry.kind == .link || index + 1 == manifest.count || manifest.parent(of: index + 1) != index
      {
        let kind: String = entry.kind == .link ? "a link" : "an empty folder"
        leftOut.append(Omission(path: LocalPath(bytes: path), reason: "LocalSend cannot carry \(kind)"))
      }
    }
    guard items.count <= GatewayLimits.offerFiles else {
      throw NearbyError(
        .limitExceeded,
        "LocalSend takes at most \(GatewayLimits.offerFiles) files at a time. Send an archive instead.")
    }
  }

  /// Reads the file if its digest is not yet in `record`. Blocks.
  func describe(_ item: Item, record: DeliveryRecord) throws -> UploadRequest.File {
    var file: UploadRequest.File = UploadRequest.File(
      id: item.id, fileName: item.name, size: item.version.size, fileType: mediaType(ofName: item.name),
      preview: text)
    guard let source, let index = item.index else { return file }
    let digest: String =
      try record.digests.withLock { $0[item.version] } ?? Self.digest(SourceFile(index, of: source))
    record.digests.withLock { $0[item.version] = digest }
    file.sha256 = digest
    file.metadata = .init(modified: item.version.modified.timestamp)
    return file
  }

  private static func digest(_ file: SourceFile) throws -> String {
    let hasher: SHA256Hasher = try SHA256Hasher()
    let buffer: Buffer = Buffer(capacity: Int(min(file.length, Int64(Buffer.pooledCapacity))))
    while !file.isAtEnd {
      try Task.checkCancellation()
      try buffer.withStorage { hasher.update(.init(rebasing: $0[..<(try file.read(into: $0))])) }
    }
    return hexadecimal(hasher.finish())
  }
}
