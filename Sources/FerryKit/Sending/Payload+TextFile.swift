import FerryHome
import NearbyPlatform
import NearbyWire

extension Payload {
  /// Reads a text payload from a file, or from standard input if `path` is `-`. Line endings are not changed.
  package static func text(from path: LocalPath) async throws -> Payload {
    let name: String = path == "-" ? "standard input" : "\"\(path)\""
    let bytes: [UInt8]? = try await detachingOnCancel {
      guard let input = try path == "-" ? Input.standard() : Input.file(at: path) else {
        throw FerryError(.failed, "cannot read \(name): no such file")
      }
      return try input.readToEnd(atMost: ResourceLimits.textBytes)
    }
    guard let bytes else {
      throw FerryError(
        .failed,
        "\(name) is longer than the \(ResourceLimits.textBytes >> 20) MiB of a text. Send it as a file.")
    }
    return .text(try text(in: bytes, of: name))
  }

  /// Decodes UTF-8, or UTF-16 with a byte order mark, and removes the mark. `name` names the source in the
  /// error.
  package static func text(in bytes: [UInt8], of name: String) throws(FerryError) -> String {
    guard let text = String(textFile: bytes) else {
      throw FerryError(.failed, "\(name) is not UTF-8 text. Save it as UTF-8, or send it as a file.")
    }
    return text
  }
}
