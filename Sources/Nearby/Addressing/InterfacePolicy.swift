import NearbyPlatform
import NearbyWire

/// A numeric address, together with the interface through which a node reaches it.
struct Route: Hashable {
  var address: SocketAddress
  /// The name of the interface that the socket is bound to, or nil if the kernel chooses.
  var device: String?
}

/// The network interfaces that a node may use.
///
/// Dialling, listening and probing all go through the policy, so a node that is confined to some interfaces
/// never uses another.
struct InterfacePolicy: Sendable {
  /// The names of the permitted interfaces. An empty list permits all interfaces.
  let names: [String]
  /// Whether a named interface may be missing, because it is expected to appear later.
  let areAwaited = Locked<Bool>(false)
  /// The simulated ports, if the node is on a `MemoryNetwork`. Such a node uses no real interface.
  var memory: MemoryPorts?

  /// The permitted interfaces that currently exist. Hardware comes first, so that a limit on the number of links
  /// or endpoints leaves out virtual interfaces.
  var present: [NetworkInterface] {
    guard memory == nil else { return [] }
    return NetworkInterface.all().filter { names.isEmpty || names.contains($0.name) }.sorted {
      $0.kind < $1.kind
    }
  }

  /// Returns every permitted route to `address`. A link-local address without a zone gets a route through
  /// each interface.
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

  /// Starts a non-blocking connection, on the memory network if the node is on one.
  func connect(along route: Route) throws(SystemError) -> Socket {
    if let memory { return try memory.connect(to: route.address.port) }
    return try Socket.connecting(to: route.address, device: route.device)
  }

  /// Returns the endpoints at which peers can reach this node's `port`, IPv4 first. Loopback addresses are
  /// included only if there are no others.
  func endpoints(port: UInt16) -> [Endpoint] {
    var all: [SocketAddress] = present.filter { $0.isUp && $0.kind != .port }.flatMap(\.addresses)
    if memory != nil, let only = MemoryPorts.address(port: port) { all = [only] }
    let usable: [SocketAddress] = all.allSatisfy(\.isLoopback) ? all : all.filter { !$0.isLoopback }
    return (usable.filter { !$0.isIPv6 } + usable.filter(\.isIPv6)).map { Endpoint(ip: $0.ip, port: port) }
  }

  /// Throws `.invalidArgument` if one of `names` is not an interface of this machine, which is most likely a
  /// typing mistake. It never throws if the interfaces are awaited.
  func checkPresent() throws(NearbyError) {
    guard !names.isEmpty, !areAwaited.withLock({ $0 }) else { return }
    let known: [String] = NetworkInterface.all().map(\.name)
    guard let missing = names.first(where: { !known.contains($0) }) else { return }
    throw NearbyError(
      .invalidArgument,
      "there is no network interface \"\(printable(missing))\". Choose from: \(printable(known.joined(separator: ", ")))."
    )
  }
}

extension Node {
  /// Makes the node wait for a named interface that is missing, instead of throwing. Returns the error that it
  /// would have thrown, so that the caller can warn of a typing mistake.
  package func awaitMissingInterfaces() -> NearbyError? {
    defer { core.interfaces.areAwaited.withLock { $0 = true } }
    do {
      try core.interfaces.checkPresent()
      return nil
    } catch {
      return error
    }
  }
}

extension SocketAddress {
  init?(_ endpoint: Endpoint) { self.init(ip: endpoint.ip, port: endpoint.port) }
}

extension Address {
  init(_ address: SocketAddress) { self.init(host: address.host, port: address.port) }
}
