import Nearby
import NearbyPlatform

/// A PEER operand that has been parsed but not yet resolved to a device. Commands create it from what the
/// user typed or picked, and `Resolver` finds the device. Parsing does no I/O.
package struct PeerQuery: Sendable, CustomStringConvertible {
  /// The ways in which a PEER operand can name a device.
  package enum Form: Sendable {
    /// A full ID, with an optional address. The ID fixes the key, so the device need not be paired.
    case pinned(DeviceID, address: String?)
    /// A device's name, the start of an ID, or a host.
    case word(String)
    /// A name or a host with a prefix that gives the kind of device, as in `localsend:ALIAS`.
    case prefixed(DeviceID.Kind, String)
    /// A device that was chosen from a list. Discovery is unauthenticated, so the choice does not prove the
    /// device's key.
    case picked(Sighting)
  }

  private static let localsendPrefix: String = "localsend:"
  /// The number of letters and digits from which an operand is taken for an ID. A mistyped ID then gets an
  /// error, and is not looked up as a name.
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

  /// Creates the query for a device that a code has introduced, and that is dialled only at `address`.
  package init(introduced device: Device, at address: String) {
    form = .pinned(device.id, address: address)
    description = device.label
  }

  /// Returns whether `text` is an IP address or a host with a port, and so cannot be meant as a device's
  /// name.
  package static func isNumericHost(_ text: String) -> Bool {
    guard let address = try? Address(ferry: text) else { return false }
    return text.contains(":") || address.mediumPlace != nil
      || SocketAddress(numeric: address.host, port: 0) != nil
  }

  /// Parses `browser:`, alone or followed by a visitor's code or name. Returns nil for other text, including
  /// `browser:PORT`, which names a host called "browser".
  private static func visitor(_ text: String) -> Form? {
    guard text.lowercased().hasPrefix(DeviceID.visitorPrefix) else { return nil }
    let rest = String(text.dropFirst(DeviceID.visitorPrefix.count))
    if rest.count == DeviceID.visitorDigits, rest.allSatisfy({ $0.isASCII && $0.isHexDigit }) {
      return .pinned(DeviceID(visitor: rest), address: nil)
    }
    // A bare `browser:` is passed on whole, because it matches the start of every visitor's ID.
    return UInt16(rest) == nil ? .prefixed(.anonymous, rest.isEmpty ? text : rest) : nil
  }

  /// Parses the text after `localsend:`, which is a fingerprint with an optional `@ADDRESS`, an alias or a
  /// host.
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

  /// This ID as the library's `PeerID`, or nil if the device is not another Ferry.
  package var peerID: PeerID? { kind == .native ? try? PeerID(text) : nil }
}

extension Address {
  /// Parses `HOST[:PORT]`, with Ferry's port as the default.
  package init(ferry text: String) throws(NearbyError) {
    try self.init(text, defaultPort: Settings.defaultPort)
  }
}

extension Store {
  /// Returns the known device with `peer`'s key, or else a stranger with the name that `peer` claims.
  package func device(_ peer: Peer) -> Device { device(DeviceID(peer.id), calling: peer.name) }
}
