import Glibc

/// A network interface of this machine and its addresses.
package struct NetworkInterface: Hashable, Sendable {
  package let name: String
  package let index: UInt32
  /// Switched on and with a carrier.
  package let isUp: Bool
  package let isLoopback: Bool
  /// Whether it is like Ethernet or Wi-Fi. Tunnels and mobile modems are not, and find no neighbours.
  var findsNeighbours: Bool = false
  /// With port 0.
  package var addresses: [SocketAddress] = []
  var subnets: [Subnet] = []

  package var isLocalNetwork: Bool { isUp && findsNeighbours }

  /// Whether `address` would be sought on the link itself, and not through a router.
  package func reaches(_ address: SocketAddress) -> Bool { subnets.contains { $0.contains(address) } }

  /// Every interface, in the kernel's order; none if they cannot be listed.
  package static func all() -> [NetworkInterface] {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0, let first = list else { return [] }
    defer { freeifaddrs(first) }
    var interfaces: [NetworkInterface] = []
    for entry in sequence(first: first.pointee, next: { $0.ifa_next?.pointee }) {
      // An IPv4 alias is listed as "eth0:1".
      let name = String(String(cString: entry.ifa_name).prefix { $0 != ":" })
      let position: Int = interfaces.firstIndex { $0.name == name } ?? interfaces.count
      if position == interfaces.count {
        let flags = Int(entry.ifa_flags)
        interfaces.append(
          NetworkInterface(
            name: name, index: if_nametoindex(name), isUp: flags & IFF_UP != 0 && flags & IFF_RUNNING != 0,
            isLoopback: flags & IFF_LOOPBACK != 0,
            findsNeighbours: flags & (IFF_BROADCAST | IFF_POINTOPOINT | IFF_NOARP) == IFF_BROADCAST))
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
