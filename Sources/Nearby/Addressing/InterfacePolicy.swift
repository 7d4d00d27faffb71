import NearbyPlatform
import NearbyWire

/// One way to reach an address: for a confined node, through a named interface.
struct Route: Hashable {
  var address: SocketAddress
  var device: String?
}

/// Which interfaces a node may use.
struct InterfacePolicy: Sendable {
  /// Empty for all of them.
  let names: [String]
  /// Set for a node of a `MemoryNetwork`, which may use no interface at all.
  var memory: MemoryPorts?

  /// The permitted interfaces that exist now.
  var present: [NetworkInterface] {
    memory != nil ? [] : NetworkInterface.all().filter { names.isEmpty || names.contains($0.name) }
  }

  /// Every permitted way to try `address`. A link-local address without a zone is tried on each link.
  func routes(to address: SocketAddress) -> [Route] {
    if memory != nil { return address.isLoopback ? [Route(address: address)] : [] }
    guard !names.isEmpty || (address.needsZone && address.zone == 0) else { return [Route(address: address)] }
    return present.filter {
      $0.isUp && $0.isLoopback == address.isLoopback && [0, $0.index].contains(address.zone)
    }
    .map { interface in
      var route = Route(address: address, device: names.isEmpty ? nil : interface.name)
      if address.needsZone { route.address.zone = interface.index }
      return route
    }
  }

  /// Starts to connect, as `Socket.connecting` does.
  func connect(along route: Route) throws(SystemError) -> Socket {
    if let memory { return try memory.connect(to: route.address.port) }
    return try Socket.connecting(to: route.address, device: route.device)
  }

  /// Where others may find `port`: IPv4 first, and loopback only for want of anything else.
  func endpoints(port: UInt16) -> [Endpoint] {
    var all: [SocketAddress] = present.filter(\.isUp).flatMap(\.addresses)
    if memory != nil, let only = MemoryPorts.address(port: port) { all = [only] }
    let usable: [SocketAddress] = all.allSatisfy(\.isLoopback) ? all : all.filter { !$0.isLoopback }
    return (usable.filter { !$0.isIPv6 } + usable.filter(\.isIPv6)).map { Endpoint(ip: $0.ip, port: port) }
  }

  /// Throws for a name that is no interface, which is most likely a typing mistake.
  func checkPresent() throws(NearbyError) {
    guard !names.isEmpty else { return }
    let known: [String] = NetworkInterface.all().map(\.name)
    guard let missing = names.first(where: { !known.contains($0) }) else { return }
    throw NearbyError(
      .invalidArgument,
      "there is no network interface \"\(printable(missing))\". Choose from: \(printable(known.joined(separator: ", ")))."
    )
  }
}

extension SocketAddress {
  init?(_ endpoint: Endpoint) { self.init(ip: endpoint.ip, port: endpoint.port) }
}

extension Address {
  init(_ address: SocketAddress) { self.init(host: address.host, port: address.port) }
}
