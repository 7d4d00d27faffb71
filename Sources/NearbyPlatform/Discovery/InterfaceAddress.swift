import CNearbyAvahi

/// An address at which neighbours on one interface reach this machine.
struct InterfaceAddress: Equatable {
  let index: AvahiIfIndex
  let ip: [UInt8]

  /// The addresses worth publishing on `interfaces`, or on all when that is empty.
  ///
  /// Where an interface has a link-local IPv6 address, that is its only IPv6 one: whoever hears the
  /// announcement can reach it, and it outlasts prefixes and privacy addresses.
  static func current(on interfaces: [String]) -> [InterfaceAddress] {
    NetworkInterface.all().filter { interfaces.isEmpty || interfaces.contains($0.name) }.flatMap {
      interface in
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

  /// The address as it is dialled.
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
