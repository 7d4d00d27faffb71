import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// An item as a flat list of files with UTF-8 names, which is all that LocalSend can carry. A text becomes
/// one file. `LocalSendSender` makes a list for each item of an attempt. Symlinks and empty folders are
/// listed in `leftOut`, so that the user is told about them.
struct UploadList: Sendable {
  /// One file to upload.
  struct File: Sendable {
    /// The file's key in `EarlierAttempts`. It is a digest of the item's ID, the receiver, and the file's
    /// path, size and time, so a changed file gets a new key.
    let key: UInt128
    /// The file's index in the source's manifest, or nil for a text.
    let index: Int?
    let path: LocalPath
    let size: Int64
    let modified: FileTime?

    var name: String { String(decoding: path.bytes, as: UTF8.self) }

    fileprivate init(_ index: Int?, path: [UInt8], size: Int64, modified: FileTime?, send: [UInt8]) {
      let version: String = "/\(size)/\(modified?.seconds ?? 0)/\(modified?.nanoseconds ?? 0)"
      key = contentDigest(send + path + version.utf8)
      self.index = index
      self.path = LocalPath(bytes: path)
      self.size = size
      self.modified = modified
    }
  }

  let text: String?
  /// The files to upload, the smallest first.
  private(set) var files: [File] = []
  private(set) var leftOut: [Omission]
  private let source: SourceTree?

  init(_ resource: Resource, for device: Fingerprint) throws {
    text = resource.text
    source = resource.tree
    leftOut = resource.leftOut
    let send: [UInt8] = resource.id.bytes + device.text.utf8
    if let text {
      let name: [UInt8] = Array("\(resource.id).txt".utf8)
      files = [File(nil, path: name, size: Int64(text.utf8.count), modified: nil, send: send)]
      return
    }
    guard let manifest = source?.manifest else {
      throw NearbyError(
        .invalidArgument, "LocalSend must know a file's size in advance. Save the stream to a file first.")
    }
    for index in manifest.indices {
      let entry: Manifest.Attributes = manifest[index]
      let path: [UInt8] = manifest.path(of: index)
      if entry.kind == .file {
        let modified = FileTime(seconds: entry.seconds, nanoseconds: entry.nanoseconds)
        files.append(File(index, path: path, size: entry.size, modified: modified, send: send))
        continue
      }
      // In a manifest, a folder's first child directly follows the folder.
      let hasChildren: Bool = index + 1 < manifest.count && manifest.parent(of: index + 1) == index
      if entry.kind == .link || !hasChildren {
        let kind: String = entry.kind == .link ? "a symlink" : "an empty folder"
        leftOut.append(Omission(path: LocalPath(bytes: path), reason: "LocalSend cannot carry \(kind)"))
      }
    }
    guard files.count <= GatewayLimits.offerFiles else {
      throw NearbyError(
        .limitExceeded,
        "LocalSend takes at most \(GatewayLimits.offerFiles) files at a time. Send an archive instead.")
    }
    files.sort { $0.size < $1.size }
  }

  /// An estimate of the bytes that these files add to an offer's JSON. Each file counts as at least its share
  /// of a full offer, so an offer within the limit on bytes is also within the limit on files.
  var offerBytes: Int {
    let share: Int = GatewayLimits.offerBytes / GatewayLimits.offerFiles + 1
    let besidesName: Int = 280
    return files.reduce(0) { $0 + max(share, besidesName + $1.path.bytes.count) }
  }

  /// Opens `file` for reading, or returns nil if it stands for a text. This call blocks.
  func open(_ file: File) throws -> SourceFile? {
    guard let source, let index = file.index else { return nil }
    return try SourceFile(index, of: source)
  }

  /// Reads `file` and returns its SHA-256 in hexadecimal, or nil if it stands for a text. This call blocks.
  func sha256(of file: File) throws -> String? {
    guard let content = try open(file) else { return nil }
    let hasher = try SHA256Hasher()
    let buffer = Buffer(capacity: Int(min(file.size, Int64(Buffer.pooledCapacity))))
    while content.remaining > 0 {
      try Task.checkCancellation()
      try buffer.withStorage { hasher.update(.init(rebasing: $0[..<(try content.read(into: $0))])) }
    }
    return hexadecimal(hasher.finish())
  }
}
