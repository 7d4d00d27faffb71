import FerryHome
import Nearby
import NearbyPlatform

/// The `Transport` for Ferry's own protocol, which discovers and connects to other Ferries through the
/// service's node. Every `PeerDirectory` has one.
package struct NativeTransport: Transport {
  package let kind: DeviceID.Kind = .native
  private let node: Node
  private let home: Home

  package init(_ node: Node, home: Home) {
    self.node = node
    self.home = home
  }

  package func prepare() {}
  package func rename(to name: String) { node.rename(to: name) }

  package func discover(_ found: @escaping @Sendable (Sighting) -> Void) async throws {
    let recognise: @Sendable () -> Void = { node.recognise(home.visibility.tagKeys) }
    try await alongside({ try await home.visibility.follow(recognise) }, do: { try await browse(found) })
  }

  private func browse(_ found: (Sighting) -> Void) async throws {
    for try await event in node.browse() {
      switch event {
      case .found(let other), .updated(let other):
        found(Sighting(device: Device(other.peer), addresses: other.addresses.map(\.description)))
      case .lost(let other):
        found(Sighting(device: Device(other.peer), addresses: [], isNearby: false))
      }
    }
  }

  package func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) async throws
    -> any DeviceConnection
  {
    let connection = try await NativeConnection(
      dialling: addresses.compactMap { try? Address(ferry: $0) }, expecting: id?.peerID, for: purpose,
      from: node)
    // A transfer's `Courier` stores the secret while the first offer is already on its way.
    if purpose != .transfer { await home.keepSecret(of: connection.peer, in: connection.session) }
    return connection
  }
}

extension Device {
  init(_ peer: Peer) { self.init(id: DeviceID(peer.id), name: peer.name) }
}

extension Home {
  /// Stores the secret that this device shares with a trusted `peer`, if none is stored yet, and notifies the
  /// running commands. The secret lets two devices recognise each other while they are hidden from strangers.
  package func keepSecret(of peer: Peer, in session: Session) async {
    if await visibility.keepSecret(of: peer, in: session) { await ControlClient(self).announceChange() }
  }
}
