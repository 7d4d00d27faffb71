/// A nearby device as it advertises itself, found by `Node.browse`.
///
/// Anyone can advertise anything, so nothing here is verified. The device proves its ID when it is invited.
public struct DiscoveredPeer: Hashable, Identifiable, Sendable {
  /// The ID and name that the device advertises.
  public let peer: Peer
  /// The information that the device passed to `Node.advertise(info:)`.
  public let info: [String: String]
  /// Every address at which the device's ID is advertised, on any interface.
  public let addresses: [Address]
  /// A number that changes when the device restarts, so that a restart causes an `updated` event.
  let instance: UInt64

  /// The ID that the device advertises.
  public var id: PeerID { peer.id }

  /// Two values are equal when everything advertised is equal, so a new name counts as a change.
  public static func == (left: DiscoveredPeer, right: DiscoveredPeer) -> Bool {
    left.peer == right.peer && left.peer.name == right.peer.name && left.info == right.info
      && left.addresses == right.addresses && left.instance == right.instance
  }
}

extension DiscoveredPeer {
  /// Creates a discovered peer, for tests and previews.
  public init(peer: Peer, info: [String: String] = [:], addresses: [Address] = []) {
    self.init(peer: peer, info: info, addresses: addresses, instance: 0)
  }
}

/// A change among the nearby devices, as `Node.browse` reports it.
public enum DiscoveryEvent: Hashable, Sendable {
  /// A device appeared, or was there when browsing began.
  case found(DiscoveredPeer)
  /// A device's name, information or addresses changed, or the device restarted.
  case updated(DiscoveredPeer)
  /// A device withdrew its advertisement, or has not answered for about 20 seconds.
  case lost(DiscoveredPeer)
}
