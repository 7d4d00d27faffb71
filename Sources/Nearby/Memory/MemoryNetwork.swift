import NearbyPlatform

/// A network inside this process, for testing an application. Put nodes on it with `Node.Configuration.network`.
///
/// They find, invite and talk to each other as on any network, TLS included, and neither see nor reach anything
/// else. Each has the address `127.0.0.1` and a port of its own, which exist only here.
public final class MemoryNetwork: Sendable {
  let ports = MemoryPorts()
  let directory = MemoryDiscovery.Directory([:])

  /// An empty network.
  public init() {}
}
