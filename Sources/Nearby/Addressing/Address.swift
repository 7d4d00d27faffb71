import NearbyPlatform

/// A host and port where a peer may be listening.
///
/// Applications pass addresses to `Session.invite`, and get them from discovery and from tickets. An address
/// on a `Medium` has the host `NAME=PLACE` and the port 0.
public struct Address: Hashable, Sendable, Codable, CustomStringConvertible {
  /// A host name, an IPv4 address, or an IPv6 address without brackets and perhaps with a `%zone`.
  public let host: String
  /// The TCP port.
  public let port: UInt16

  /// Creates an address without validating it. A bad host or port fails when it is dialled.
  public init(host: String, port: UInt16) {
    self.host = host
    self.port = port
  }

  /// Parses `HOST`, `HOST:PORT`, `IPV6`, `[IPV6]` or `[IPV6]:PORT`.
  ///
  /// Throws `.invalidArgument` if the text is malformed, or if it has no port and `defaultPort` is nil.
  public init(_ text: String, defaultPort: UInt16? = nil) throws(NearbyError) {
    func invalid(_ cause: String) -> NearbyError {
      NearbyError(.invalidArgument, "\"\(printable(text))\" is not an address: \(cause).")
    }
    if Address(host: text, port: 0).mediumPlace != nil {
      self.init(host: text, port: 0)
      return
    }
    var host: Substring = text[...]
    var port: UInt16? = defaultPort
    let isBracketed: Bool = text.hasPrefix("[")
    // An IPv6 address without brackets has several colons, and none of them introduces a port.
    if let colon = text.lastIndex(of: ":"),
      isBracketed ? text[..<colon].hasSuffix("]") : colon == text.firstIndex(of: ":")
    {
      host = text[..<colon]
      port = UInt16(text[colon...].dropFirst())
    }
    if isBracketed, host.hasSuffix("]") { host = host.dropFirst().dropLast() }
    guard let port, port != 0 else { throw invalid("it needs a port from 1 to 65535") }
    guard Self.isHost(host) else { throw invalid("write HOST, HOST:PORT or [IPV6]:PORT") }
    self.init(host: String(host), port: port)
  }

  /// Decodes an address from a string in the form of `description`.
  public init(from decoder: any Decoder) throws { try self.init(try String(from: decoder)) }

  /// Encodes the address as its `description`.
  public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }

  /// The address as `HOST:PORT`, with an IPv6 host in brackets. It is safe to print.
  public var description: String {
    if mediumPlace != nil { return printable(host) }
    return printable(host.contains(":") ? "[\(host)]:\(port)" : "\(host):\(port)")
  }

  /// Creates the address of `place` on the `Medium` whose name is `medium`.
  package init(medium: String, place: String) { self.init(host: "\(medium)=\(place)", port: 0) }

  /// The two halves of a `NAME=PLACE` host, or nil for an address on an IP network.
  package var mediumPlace: (medium: String, place: String)? {
    guard let sign = host.firstIndex(of: "="), sign != host.startIndex,
      host[..<sign].allSatisfy({ $0.isASCII && $0.isLowercase })
    else { return nil }
    return (String(host[..<sign]), String(host[sign...].dropFirst()))
  }

  private static func isHost(_ host: Substring) -> Bool {
    func isName(_ text: Substring) -> Bool {
      (1...253).contains(text.utf8.count)
        && text.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-._".contains($0)) }
    }
    guard host.contains(":") else { return isName(host) }
    let parts: [Substring] = host.split(separator: "%", maxSplits: 1, omittingEmptySubsequences: false)
    return SocketAddress(numeric: String(parts[0]), port: 0) != nil && parts.dropFirst().allSatisfy(isName)
  }
}
