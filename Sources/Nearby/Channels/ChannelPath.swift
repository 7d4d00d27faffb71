import NearbyPlatform

/// The two ends of the connection that a channel is on, without their ports.
package struct ChannelPath: Hashable, Sendable {
  let local: SocketAddress
  let remote: SocketAddress

  init?(_ connection: Connection) {
    guard var local = connection.socket?.localAddress, var remote = connection.route?.address else {
      return nil
    }
    local.port = 0
    remote.port = 0
    self.local = local
    self.remote = remote
  }

  /// The peer's address, as a number.
  package var host: String { remote.host }

  /// The name of this side's interface, while it exists.
  package func interface(among interfaces: [NetworkInterface]) -> String? {
    interfaces.first { $0.addresses.contains(local) }?.name
  }
}
