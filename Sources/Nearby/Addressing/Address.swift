import NearbyPlatform

/// A host and port where a peer may be listening.
///
/// An address on a `Medium` has the host `NAME=PLACE` and the port 0.
public struct Address: Hashable, Sendable, Codable, CustomStringConvertible {
  /// A host name, an IPv4 address, or an IPv6 address without brackets and perhaps with a `%zone`.
  public let host: String
  /// The TCP port.
  public let port: UInt16

  /// An address from its parts, which are checked when it is dialled.
  public init(host: String, port: UInt16) {
    self.host = host
    self.port = port
  }

  /// Reads `HOST`, `HOST:PORT`, `IPV6`, `[IPV6]` or `[IPV6]:PORT`. Without `defaultPort` the text must
  /// give a port.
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

  /// Decodes the text form.
  public init(from decoder: any Decoder) throws { try self.init(try String(from: decoder)) }

  /// Encodes the text form.
  public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }

  /// `HOST:PORT`, with an IPv6 address in brackets.
  public var description: String {
    if mediumPlace != nil { return printable(host) }
    return printable(host.contains(":") ? "[\(host)]:\(port)" : "\(host):\(port)")
  }

  /// The address of `place` on the medium called `medium`.
  package init(medium: String, place: String) { self.init(host: "\(medium)=\(place)", port: 0) }

  /// The medium's name and the place on it. Nil for an address on an IP network.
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
