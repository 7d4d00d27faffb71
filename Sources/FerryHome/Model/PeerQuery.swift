import Nearby
import NearbyPlatform

/// A PEER operand, read but not yet looked up.
package struct PeerQuery: Sendable, CustomStringConvertible {
  package enum Form: Sendable {
    /// A full ID, which needs no pairing.
    case pinned(DeviceID, address: String?)
    /// A name, the start of an ID, or a host.
    case word(String)
    /// A name or a host after the kind of device, as in `localsend:ALIAS`.
    case prefixed(DeviceID.Kind, String)
    /// Chosen from a list of claims, so it vouches for nothing.
    case picked(Sighting)
  }

  private static let localsendPrefix: String = "localsend:"
  /// Text with this many letters and digits and nothing else was meant as an ID, even if it is none.
  private static let idLikeLength: Int = 44

  package let form: Form
  package let description: String

  package init(_ typed: String) throws(FerryError) {
    let text: String = trimmed(typed)
    description = printable(text)
    guard !text.isEmpty else {
      throw FerryError(.usage, "the peer is empty. Give a name, an ID or an address.")
    }
    if text.lowercased().hasPrefix(Self.localsendPrefix) {
      form = try Self.localsend(String(text.dropFirst(Self.localsendPrefix.count)))
      return
    }
    if let visitor = Self.visitor(text) {
      form = visitor
      return
    }
    let parts: [Substring] = text.split(separator: "@", maxSplits: 1, omittingEmptySubsequences: false)
    let head: String = parts[0].filter { $0 != "-" }
    let isIDLike: Bool =
      head.count >= Self.idLikeLength && head.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) }
    // A long name may have spaces too, so text with spaces is an ID only if it is a valid one.
    let unspaced: String = parts[0].filter { !$0.isWhitespace }
    guard isIDLike || (try? PeerID(unspaced)) != nil else {
      form = .word(text)
      return
    }
    do {
      let address: Address? = parts.count == 2 ? try Address(ferry: trimmed(parts[1])) : nil
      form = .pinned(DeviceID(try PeerID(unspaced)), address: address?.description)
    } catch {
      throw FerryError(.usage, "\(error)")
    }
  }

  package init(picked sighting: Sighting) {
    form = .picked(sighting)
    description = sighting.device.label
  }

  /// Whether `text` is an IP address, or has a port, so that no device would go by it as a name.
  package static func isNumericHost(_ text: String) -> Bool {
    guard let address = try? Address(ferry: text) else { return false }
    return text.contains(":") || SocketAddress(numeric: address.host, port: 0) != nil
  }

  /// Nil unless it is `browser:` alone, or with a code or a name. With a port, that is a host's name.
  private static func visitor(_ text: String) -> Form? {
    guard text.lowercased().hasPrefix(DeviceID.visitorPrefix) else { return nil }
    let rest = String(text.dropFirst(DeviceID.visitorPrefix.count))
    if rest.count == DeviceID.visitorDigits, rest.allSatisfy({ $0.isASCII && $0.isHexDigit }) {
      return .pinned(DeviceID(visitor: rest), address: nil)
    }
    // The prefix alone is the start of every visitor's ID.
    return UInt16(rest) == nil ? .prefixed(.anonymous, rest.isEmpty ? text : rest) : nil
  }

  private static func localsend(_ text: String) throws(FerryError) -> Form {
    guard !text.isEmpty else { throw FerryError(.usage, "write localsend:ALIAS or localsend:HOST.") }
    let parts: [Substring] = text.split(separator: "@", maxSplits: 1, omittingEmptySubsequences: false)
    let digits: String = parts[0].filter { !$0.isWhitespace }
    guard digits.count == 64, digits.allSatisfy({ $0.isASCII && $0.isHexDigit }) else {
      return .prefixed(.localsend, text)
    }
    return .pinned(
      DeviceID(kind: .localsend, text: digits.uppercased()), address: parts.dropFirst().first.map(printable)
    )
  }
}

private func printable(_ text: Substring) -> String { printable(text.utf8) }

extension DeviceID {
  package init(_ id: PeerID) { self.init(kind: .native, text: id.description) }

  /// Nil unless the device is another Ferry.
  package var peerID: PeerID? { kind == .native ? try? PeerID(text) : nil }
}

extension Address {
  /// Reads `HOST[:PORT]`, with Ferry's port as the default.
  package init(ferry text: String) throws(NearbyError) {
    try self.init(text, defaultPort: Settings.defaultPort)
  }
}

extension Store {
  package func device(_ peer: Peer) -> Device { device(DeviceID(peer.id), calling: peer.name) }
}
