import NearbyPlatform
import NearbyWire

/// The ID of a device: the SHA-256 digest of its public key.
///
/// Trust policies, tickets and invitations name devices by their IDs. An ID always has 32 bytes.
public struct PeerID: Hashable, Comparable, Sendable, Codable, CustomStringConvertible {
  private static let groupLength: Int = 8

  /// The 32 bytes of the digest.
  public let bytes: [UInt8]

  /// Parses an ID's `description`, in any letter case, with or without dashes. Throws `.invalidArgument` if
  /// the text is not a whole ID.
  public init(_ text: String) throws(NearbyError) {
    guard let id = Base32.decode(text.utf8).flatMap(PeerID.init(bytes:)) else {
      throw NearbyError(
        .invalidArgument,
        "\"\(printable(text))\" is not a device ID: an ID has 52 letters and digits. Copy it whole.")
    }
    self = id
  }

  /// Creates an ID from its digest. Returns nil unless `bytes` has exactly 32 elements.
  public init?(bytes: [UInt8]) {
    guard bytes.count == 32 else { return nil }
    self.bytes = bytes
  }

  init(of certificate: Certificate) { bytes = certificate.keyDigest }

  /// Decodes an ID from a string in the form of `description`.
  public init(from decoder: any Decoder) throws { try self.init(try String(from: decoder)) }

  /// Encodes the ID as its `description`.
  public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }

  /// The ID as 52 letters and digits, in groups that are joined by dashes.
  public var description: String {
    let text: String = Base32.encode(bytes)
    return stride(from: 0, to: text.count, by: Self.groupLength)
      .map { text.dropFirst($0).prefix(Self.groupLength) }.joined(separator: "-")
  }

  /// The first eight characters of `description`. They tell devices apart, but are too few to base trust on.
  public var short: String { String(Base32.encode(bytes).prefix(Self.groupLength)) }

  /// Orders IDs by their bytes.
  public static func < (left: PeerID, right: PeerID) -> Bool {
    left.bytes.lexicographicallyPrecedes(right.bytes)
  }
}
