import NearbyPlatform
import NearbyWire

/// Another device. It is its key; its name is only a label that it chose.
public struct Peer: Hashable, Identifiable, Codable, Sendable, CustomStringConvertible {
  private enum CodingKeys: CodingKey { case id, name }

  /// The digest of the peer's key.
  public let id: PeerID
  /// The display name, 1 to 63 bytes of UTF-8. It may hold control characters: print `description`.
  public let name: String
  /// Which of the device's sessions this value came from. Several processes may share one key, and a
  /// reply must go to the one that asked.
  var session: UInt64?
  /// What that session's node announced.
  var capabilities: Set<Capability> = []

  /// A peer from its ID and name.
  public init(id: PeerID, name: String) {
    self.id = id
    self.name = name
  }

  /// The name, made safe to print.
  public var description: String { printable(name) }

  /// Peers are equal when their IDs are, whatever their names.
  public static func == (left: Peer, right: Peer) -> Bool { left.id == right.id }

  /// Hashes the ID.
  public func hash(into hasher: inout Hasher) { hasher.combine(id) }
}
