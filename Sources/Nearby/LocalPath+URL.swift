import FoundationEssentials
// An application that imports Nearby gets `LocalPath` with it.
@_exported import NearbyPaths
import NearbyPlatform

extension LocalPath {
  /// Creates the path that a file URL names, byte for byte. Throws `.invalidArgument` for any other URL.
  public init(_ url: URL) throws(NearbyError) {
    let names: [[UInt8]] = url.absoluteURL.path(percentEncoded: true).utf8
      .split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false).map(Self.percentDecoded)
    guard url.isFileURL, ["", "localhost"].contains(url.host() ?? ""), names != [[]],
      !names.joined().contains(where: [0, UInt8(ascii: "/")].contains)
    else {
      throw NearbyError(
        .invalidArgument, "\"\(printable(url.absoluteString))\" names no file on this machine.")
    }
    self.init(bytes: Array(names.joined(separator: [UInt8(ascii: "/")])))
  }

  /// The path as a file URL, byte for byte. A relative path is resolved against the current folder.
  public var url: URL {
    let whole: LocalPath =
      isAbsolute ? self : ((try? LocalPath(".").resolved()) ?? "/proc/self/cwd").appending(bytes)
    let text: String = whole.bytes.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
      .map(percentEncoded).joined(separator: "/")
    guard let url = URL(string: "file://" + text) else { preconditionFailure("an escaped path is a URL") }
    return url
  }

  /// The path as text with nothing escaped, or nil if it is not UTF-8. To show a path, use `description`.
  public var string: String? { String(validating: bytes, as: UTF8.self) }

  // Foundation's own percent coding goes through `String`, which loses a name that is not UTF-8.

  private static func percentDecoded(_ text: Substring.UTF8View) -> [UInt8] {
    let parts: [Substring.UTF8View] = text.split(
      separator: UInt8(ascii: "%"), omittingEmptySubsequences: false)
    return parts.dropFirst().reduce(into: Array(parts[0])) { bytes, part in
      let byte = UInt8(String(decoding: part.prefix(2), as: UTF8.self), radix: 16)
      if let byte {
        bytes += [byte] + part.dropFirst(2)
      } else {
        bytes += [UInt8(ascii: "%")] + part
      }
    }
  }
}
