import NearbyPlatform

/// The local and remote IP addresses of a channel's connection, without their ports. The transfer engine uses
/// them to identify the link that a channel is on.
package struct ChannelPath: Hashable, Sendable {
  let local: SocketAddress
  let remote: SocketAddress

  /// Returns nil if the connection is closed or is not on an IP network.
  init?(_ connection: Connection) {
    guard var local = connection.socket?.localAddress, var remote = connection.route?.address else {
      return nil
    }
    local.port = 0
    remote.port = 0
    self.local = local
    self.remote = remote
  }

  /// The peer's IP address in numeric form.
  package var host: String { remote.host }

  /// Returns the name of the interface that has the local address, or nil if none of `interfaces` has it.
  package func interface(among interfaces: [NetworkInterface]) -> String? {
    interfaces.first { $0.addresses.contains(local) }?.name
  }
}
