import NearbyPlatform
import NearbyWire

/// A file that a client has promised to upload.
package struct ExpectedFile: Sendable {
  let path: RelativePath
  let size: Int64
  let modified: FileTime?
  /// In lower-case hexadecimal.
  let sha256: String?

  init(path: String, size: Int64, modified: FileTime?, sha256: String? = nil) throws {
    do {
      self.path = try RelativePath(Array(path.utf8))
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
