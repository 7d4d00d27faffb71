import NearbyPlatform

/// An ordered stream of bytes to another node, however it was made. A `Connection` adopts it.
struct ConnectedStream {
  let socket: Socket
  /// The other end, as errors and invitations show it.
  let address: Address
  /// Nil for a stream from a `Medium`. Datagrams, introductions and further links need an IP route.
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
