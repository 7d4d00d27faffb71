import NearbyPlatform

/// A simulated network inside this process, for testing an application. Put nodes on it with
/// `Node.Configuration.network`.
///
/// The nodes discover each other and connect as on a real network, TLS included, and can reach nothing
/// outside it. Each node has the address `127.0.0.1` and a port of its own, which exist only on this network.
public final class MemoryNetwork: Sendable {
  let ports = MemoryPorts()
  let directory = MemoryDiscovery.Directory([:])

  /// Creates a network with no nodes.
  public init() {}
}
