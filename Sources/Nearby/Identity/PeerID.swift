import NearbyPlatform
import NearbyWire

/// Who a device is: the SHA-256 of its public key.
public struct PeerID: Hashable, Comparable, Sendable, Codable, CustomStringConvertible {
  private static let groupLength: Int = 8

  /// The 32 bytes of the digest.
  public let bytes: [UInt8]

  /// Reads the form that `description` gives, in any letter case, with or without dashes.
  public init(_ text: String) throws(NearbyError) {
    guard let id = Base32.decode(text.utf8).flatMap(PeerID.init(bytes:)) else {
      throw NearbyError(
        .invalidArgument,
        "\"\(printable(text))\" is not a device ID: an ID has 52 letters and digits. Copy it whole.")
    }
    self = id
  }

  /// The ID with these 32 bytes, or nil for any other number of bytes.
  public init?(bytes: [UInt8]) {
    guard bytes.count == 32 else { return nil }
    self.bytes = bytes
  }

  init(of certificate: Certificate) { bytes = certificate.keyDigest }

  /// Decodes the text form.
  public init(from decoder: any Decoder) throws { try self.init(try String(from: decoder)) }

  /// Encodes the text form.
  public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }

  /// 52 letters and digits in groups joined by dashes.
  public var description: String {
    let text: String = Base32.encode(bytes)
    return stride(from: 0, to: text.count, by: Self.groupLength)
      .map { text.dropFirst($0).prefix(Self.groupLength) }.joined(separator: "-")
  }

  /// The first group of `description`: enough to tell devices apart, not enough to trust one.
  public var short: String { String(Base32.encode(bytes).prefix(Self.groupLength)) }

  /// Orders IDs by their bytes.
  public static func < (left: PeerID, right: PeerID) -> Bool {
    left.bytes.lexicographicallyPrecedes(right.bytes)
  }
}
