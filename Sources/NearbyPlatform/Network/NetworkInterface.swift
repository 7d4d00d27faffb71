import Glibc

/// A snapshot of one of this machine's network interfaces and its addresses. Discovery, the search for
/// further links and the page use it to choose interfaces.
package struct NetworkInterface: Hashable, Sendable {
  package let name: String
  package let index: UInt32
  /// Whether the interface is enabled and has a carrier.
  package let isUp: Bool
  package let isLoopback: Bool
  /// Whether the interface supports broadcast and ARP, as Ethernet and Wi-Fi do. Tunnels and mobile modems do
  /// not.
  var findsNeighbours: Bool = false
  /// The interface's IP addresses, each with port 0.
  package var addresses: [SocketAddress] = []
  var subnets: [Subnet] = []
  package var kind: InterfaceKind = .hardware
  var isBridge: Bool = false

  /// Whether the interface is up and leads to Ethernet, Wi-Fi or the like, so that nearby devices can be on it.
  package var isLocalNetwork: Bool { isUp && findsNeighbours && kind <= .virtual }

  /// Returns whether `address` is in one of the interface's subnets, and so is reached without a router.
  package func reaches(_ address: SocketAddress) -> Bool { subnets.contains { $0.contains(address) } }

  /// Returns the interfaces that are up and have one of `names`. If `names` is empty, returns all that are up
  /// except loopback.
  package static func usable(among names: [String]) -> [NetworkInterface] {
    all().filter { $0.isUp && (names.isEmpty ? !$0.isLoopback : names.contains($0.name)) }
  }

  /// Returns every interface in the kernel's order, or an empty array if the interfaces cannot be listed.
  package static func all() -> [NetworkInterface] {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0, let first = list else { return [] }
    defer { freeifaddrs(first) }
    let links: [RoutingTables.Link] = RoutingTables.links()
    var interfaces: [NetworkInterface] = []
    for entry in sequence(first: first.pointee, next: { $0.ifa_next?.pointee }) {
      // An IPv4 alias is listed under a name such as "eth0:1", and belongs to the interface "eth0".
      let name = String(String(cString: entry.ifa_name).prefix { $0 != ":" })
      let position: Int = interfaces.firstIndex { $0.name == name } ?? interfaces.count
      if position == interfaces.count {
        // The interface may have been removed between the two listings.
        guard let link = links.first(where: { $0.name == name }) else { continue }
        let flags = Int(entry.ifa_flags)
        interfaces.append(
          NetworkInterface(
            name: name, index: link.index, isUp: flags & IFF_UP != 0 && flags & IFF_RUNNING != 0,
            isLoopback: flags & IFF_LOOPBACK != 0,
            findsNeighbours: flags & (IFF_BROADCAST | IFF_POINTOPOINT | IFF_NOARP) == IFF_BROADCAST,
            kind: InterfaceKind(of: link, among: links), isBridge: link.type == "bridge"))
      }
      if let address = entry.ifa_addr.flatMap({ SocketAddress($0) }) {
        interfaces[position].addresses.append(address)
        if let mask = entry.ifa_netmask.flatMap({ SocketAddress($0) }) {
          interfaces[position].subnets.append(Subnet(address, mask: mask.ip))
        }
      }
    }
    return interfaces
  }
}
