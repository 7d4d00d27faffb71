import NearbyPlatform
import NearbyResources
import NearbyWire

/// A file that a client has promised to upload.
package struct ExpectedFile: Sendable {
  /// With names shortened that other systems allow and Linux does not.
  let path: RelativePath
  let offeredPath: [UInt8]
  let size: Int64
  let modified: FileTime?
  /// In lower-case hexadecimal.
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
    // The bound keeps the sum of an offer's sizes from overflowing.
    guard (0...ResourceLimits.contentBytes / Int64(GatewayLimits.offerFiles)).contains(size) else {
      throw Refusal(400, "A file's size is out of range.")
    }
    self.size = size
    self.modified = modified
    self.sha256 = sha256.flatMap { $0.isEmpty ? nil : $0.lowercased() }
  }

  static func checkCount(_ count: Int) throws {
    guard count > 0 else { throw Refusal(400, "The offer lists no files.") }
    guard count <= GatewayLimits.offerFiles else {
      throw Refusal(413, "At most \(GatewayLimits.offerFiles) files can be sent at a time.")
    }
  }
}
