import NearbyPlatform

/// A connected socket to another node, over TCP or a `Medium`, before TLS has started. `Dial` and the
/// listeners make one, and a `Connection` adopts it.
struct ConnectedStream {
  let socket: Socket
  /// The address of the other end, as errors and invitations show it.
  let address: Address
  /// The IP route to the other end, or nil on a `Medium`. Datagrams, introductions and further links need a
  /// route.
  let route: Route?

  init(_ socket: Socket, along route: Route) {
    self.socket = socket
    address = Address(route.address)
    self.route = route
  }

  init(_ descriptor: Descriptor, to address: Address) {
    socket = Socket(connected: descriptor)
    self.address = address
    route = nil
  }
}
