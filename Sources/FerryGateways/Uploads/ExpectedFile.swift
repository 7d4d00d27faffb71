import NearbyPlatform
import NearbyResources
import NearbyWire

/// One file of an offer from a browser or a LocalSend device, which the client is going to upload.
///
/// `BrowserOffer` and `UploadRequest` create it from untrusted JSON. The initialiser throws a `Refusal`
/// unless the path stays inside the inbox and the size is in range, so every value is safe to stage.
package struct ExpectedFile: Sendable {
  /// The file's path in the inbox. Names that are too long for Linux, which other systems allow, are
  /// shortened.
  let path: RelativePath
  /// The path exactly as the client gave it.
  let offeredPath: [UInt8]
  let size: Int64
  let modified: FileTime?
  /// The SHA-256 that the content must have, in lower-case hexadecimal, or nil if the client gave none.
  let sha256: String?

  init(path: String, size: Int64, modified: FileTime?, sha256: String? = nil) throws {
    offeredPath = Array(path.utf8)
    guard offeredPath.count <= ResourceLimits.depth * ResourceLimits.nameLength, !offeredPath.contains(0)
    else {
      throw Refusal(400, "A file's path is not allowed: it is too long, or contains a NUL byte.")
    }
    let parts: [ArraySlice<UInt8>] = offeredPath.split(
      separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
    let names: [[UInt8]] = parts.indices.map {
      NameCandidates.shortened(Array(parts[$0]), isFolder: $0 < parts.count - 1)
    }
    do {
      self.path = try RelativePath(Array(names.joined(separator: "/".utf8)))
    } catch {
      throw Refusal(400, "A file's path is not allowed: \(error).")
    }
    // The upper limit keeps the sum of an offer's file sizes from overflowing.
    guard (0...ResourceLimits.contentBytes / Int64(GatewayLimits.offerFiles)).contains(size) else {
      throw Refusal(400, "A file's size is out of range.")
    }
    self.size = size
    self.modified = modified
    self.sha256 = sha256.flatMap { $0.isEmpty ? nil : $0.lowercased() }
  }

  /// Throws a `Refusal` if an offer of `count` files is empty or exceeds the limit.
  static func checkCount(_ count: Int) throws {
    guard count > 0 else { throw Refusal(400, "The offer lists no files.") }
    guard count <= GatewayLimits.offerFiles else {
      throw Refusal(413, "At most \(GatewayLimits.offerFiles) files can be sent at a time.")
    }
  }
}
