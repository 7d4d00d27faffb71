/// A device as it advertises itself. All of it is a claim, until an invitation makes the device prove its ID.
public struct DiscoveredPeer: Hashable, Identifiable, Sendable {
  /// The ID and name that it claims.
  public let peer: Peer
  /// What it passed to `Node.advertise(info:)`.
  public let info: [String: String]
  /// Every address at which that ID is advertised, on any interface.
  public let addresses: [Address]
  /// Differs after the device restarts, which is worth an event even if nothing else changed.
  let instance: UInt64

  /// The ID that it claims.
  public var id: PeerID { peer.id }

  /// Equal when all that is advertised is, so a new name counts as a change.
  public static func == (left: DiscoveredPeer, right: DiscoveredPeer) -> Bool {
    left.peer == right.peer && left.peer.name == right.peer.name && left.info == right.info
      && left.addresses == right.addresses && left.instance == right.instance
  }
}

extension DiscoveredPeer {
  /// A device from its parts, for tests and previews.
  public init(peer: Peer, info: [String: String] = [:], addresses: [Address] = []) {
    self.init(peer: peer, info: info, addresses: addresses, instance: 0)
  }
}

/// A change among the nearby devices.
public enum DiscoveryEvent: Hashable, Sendable {
  /// A device appeared, or was there when browsing began.
  case found(DiscoveredPeer)
  /// Its name, information or addresses changed, or it restarted.
  case updated(DiscoveredPeer)
  /// It said goodbye, or has not answered for about 20 seconds.
  case lost(DiscoveredPeer)
}
