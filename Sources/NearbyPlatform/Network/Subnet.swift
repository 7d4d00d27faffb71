/// A range of IP addresses that share a prefix, such as the addresses on one interface's link.
package struct Subnet: Hashable, Sendable, CustomStringConvertible {
  private let prefix: [UInt8]
  private let mask: [UInt8]

  package init(_ address: SocketAddress, mask: [UInt8]) {
    prefix = zip(address.ip, mask).map { $0 & $1 }
    self.mask = mask
  }

  var isIPv6: Bool { prefix.count == 16 }
  var isLinkLocal: Bool { prefix.starts(with: isIPv6 ? [0xFE, 0x80] : [169, 254]) }

  /// The subnet in CIDR notation, such as `192.168.1.0/24`.
  package var description: String {
    let host: String = SocketAddress(ip: prefix, port: 0)?.host ?? ""
    let prefixLength: Int = mask.reduce(0) { $0 + $1.nonzeroBitCount }
    return "\(host)/\(prefixLength)"
  }

  package func contains(_ address: SocketAddress) -> Bool {
    address.ip.count == mask.count && Subnet(address, mask: mask) == self
  }
}
