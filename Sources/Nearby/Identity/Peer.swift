import NearbyPlatform
import NearbyWire

/// A device, as sessions, messages and invitations refer to it.
///
/// A peer is identified by its key. Its name is only a label that the device chose, so do not base trust on
/// it.
public struct Peer: Hashable, Identifiable, Codable, Sendable, CustomStringConvertible {
  private enum CodingKeys: CodingKey { case id, name }

  /// The digest of the peer's key.
  public let id: PeerID
  /// The display name. One that a device sent has 1 to 63 bytes of UTF-8. It may contain control characters,
  /// so print `description` instead.
  public let name: String
  /// The token of the peer's session that this value came from, if any. Several processes may share one key,
  /// and a reply must go to the process that sent the message.
  var session: UInt64?
  /// The capabilities that the peer announced in its hello.
  var capabilities: Set<Capability> = []

  /// Creates a peer from an ID that is already known, such as a saved one. `name` is not checked.
  public init(id: PeerID, name: String) {
    self.id = id
    self.name = name
  }

  /// The peer's name with control characters escaped, so that it is safe to print.
  public var description: String { printable(name) }

  /// Peers are equal when their IDs are, whatever their names.
  public static func == (left: Peer, right: Peer) -> Bool { left.id == right.id }

  /// Hashes only the ID, so that a peer keeps its hash when its name changes.
  public func hash(into hasher: inout Hasher) { hasher.combine(id) }
}
