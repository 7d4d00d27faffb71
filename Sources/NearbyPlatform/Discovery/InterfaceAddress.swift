import CNearbyAvahi

/// An IP address together with the index of the local interface that it applies to. Discovery publishes this
/// machine's addresses in this form, and converts resolved addresses through it.
struct InterfaceAddress: Equatable {
  let index: AvahiIfIndex
  /// The address in network byte order: 4 bytes for IPv4 or 16 for IPv6.
  let ip: [UInt8]

  /// Returns this machine's addresses to publish on the named interfaces, or on all if `interfaces` is empty.
  ///
  /// If an interface has a link-local IPv6 address, its other IPv6 addresses are left out. Every device that
  /// receives the announcement can reach the link-local address, which also outlasts changing prefixes and
  /// privacy addresses.
  static func current(on interfaces: [String]) -> [InterfaceAddress] {
    let chosen: [NetworkInterface] = NetworkInterface.all().filter {
      interfaces.isEmpty || interfaces.contains($0.name)
    }
    return chosen.flatMap { interface in
      let hasLinkLocal: Bool = interface.addresses.contains(where: \.needsZone)
      return interface.addresses.filter { !$0.isIPv6 || $0.needsZone || !hasLinkLocal }
        .map { InterfaceAddress(index: AvahiIfIndex(interface.index), ip: $0.ip) }
    }
  }

  var avahiAddress: AvahiAddress {
    var address = AvahiAddress()
    address.proto = ip.count == 16 ? Avahi.ipv6 : Avahi.ipv4
    withUnsafeMutableBytes(of: &address.data) { $0.copyBytes(from: ip) }
    return address
  }

  /// The address as a numeric host to connect to, with `%zone` if it is link-local IPv6.
  var host: String? {
    guard var address = SocketAddress(ip: ip, port: 0) else { return nil }
    if address.needsZone { address.zone = UInt32(index) }
    return address.host
  }
}

extension InterfaceAddress {
  init(_ address: AvahiAddress, on index: AvahiIfIndex) {
    self.index = index
    ip = withUnsafeBytes(of: address.data) { Array($0.prefix(address.proto == Avahi.ipv6 ? 16 : 4)) }
  }
}
