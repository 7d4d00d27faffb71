import Glibc

/// The network that one interface is connected to, identified without a network manager. Ferry's visibility
/// policy uses it to decide what to advertise there.
///
/// A network is identified by its IPv4 prefix and its router's hardware address, because many networks share
/// a prefix such as 192.168.1.0/24. Anyone on the link can forge both, so the identity must never decide
/// which devices are trusted.
package struct LocalNetwork: Hashable, Sendable {
  /// The kinds of network, which differ in who else can be connected.
  package enum Kind: Hashable, Sendable {
    /// A link within this machine: loopback, or a bridge without a router, as for containers and virtual
    /// machines.
    case internalLink
    /// A wired link with only link-local addresses, such as a cable directly between two devices.
    case cable
    /// Any other network, such as Wi-Fi or an office LAN, where strangers may be present.
    case shared
  }

  /// How long DHCP is given to answer. Until DHCP answers, a newly joined network is indistinguishable from a
  /// direct cable or a network without IPv4.
  static let joiningTime: Duration = .seconds(10)
  /// How long a route is given to appear after its interface has received an address.
  static let routeTime: Duration = .seconds(1)

  package let interface: NetworkInterface
  package let kind: Kind
  /// The network's identifier, such as `192.168.1.0/24 via 3c:a6:2f:01:02:03`. It is the same each time the
  /// machine joins the network, and may be shown and stored.
  package let key: String
  /// How long the interface must keep this `key` before the network counts as recognised. It is zero once the
  /// network is recognised.
  var doubt: Duration
  /// The router's IP address while its hardware address is unknown, and otherwise nil.
  var silentGateway: SocketAddress?

  package init(interface: NetworkInterface, kind: Kind, key: String, doubt: Duration = .zero) {
    self.interface = interface
    self.kind = kind
    self.key = key
    self.doubt = doubt
  }

  /// Whether `key` is final. It is false while the link is still being configured and may prove to be another
  /// network.
  package var isRecognised: Bool { doubt == .zero }

  /// Whether the interface has only link-local addresses. Nothing identifies such a network, so its `key`
  /// names only the interface.
  package var isLinkLocal: Bool { interface.subnets.allSatisfy(\.isLinkLocal) }
  /// Whether this is Wi-Fi with only link-local addresses, as a hotspot between two Ferries is.
  package var isHotspot: Bool { kind == .shared && isLinkLocal }

  /// Returns the networks on the interfaces in `names`. If `names` is empty, returns the networks on loopback
  /// and on every interface that is like Ethernet or Wi-Fi.
  static func current(on names: [String]) -> [LocalNetwork] {
    let gateways: [UInt32: [SocketAddress]] = RoutingTables.gateways()
    let neighbours: [UInt32: [[UInt8]: [UInt8]]] = gateways.isEmpty ? [:] : RoutingTables.neighbours()
    let chosen: [NetworkInterface] = NetworkInterface.all().filter { interface in
      guard interface.isUp, interface.kind != .port, !interface.addresses.isEmpty else { return false }
      return names.isEmpty
        ? interface.isLoopback || interface.findsNeighbours : names.contains(interface.name)
    }
    return chosen.map { interface in
      LocalNetwork(
        on: interface, gateways: gateways[interface.index] ?? [],
        neighbours: neighbours[interface.index] ?? [:],
        isBridge: interface.isBridge,
        isWireless: access("/sys/class/net/\(interface.name)/phy80211", F_OK) == 0)
    }
  }

  /// Identifies the network on `interface` from the kernel's tables. `neighbours` maps IP addresses to
  /// hardware addresses.
  init(
    on interface: NetworkInterface, gateways: [SocketAddress], neighbours: [[UInt8]: [UInt8]], isBridge: Bool,
    isWireless: Bool
  ) {
    let routable: [Subnet] = interface.subnets.filter { !$0.isLinkLocal }
    let ipv4: Subnet? = routable.first { !$0.isIPv6 }
    // An IPv4 router identifies the network, unless the interface has no routable IPv4 address.
    let gateway: SocketAddress? = gateways.first { $0.isIPv6 == (ipv4 == nil) }
    if interface.isLoopback {
      self.init(interface: interface, kind: .internalLink, key: "this machine")
    } else if let gateway, interface.findsNeighbours {
      let hardware: String? = neighbours[gateway.ip]?.map { hexadecimal([$0]) }.joined(separator: ":")
      // Providers change IPv6 prefixes, so the key leaves out an IPv6 prefix.
      self.init(
        interface: interface, kind: .shared,
        key: "\(ipv4?.description ?? "IPv6") via \(hardware ?? gateway.host)",
        doubt: hardware != nil && ipv4 != nil ? .zero : Self.joiningTime)
      if hardware == nil { silentGateway = gateway }
    } else if let subnet = ipv4 ?? routable.first {
      self.init(
        interface: interface, kind: isBridge ? .internalLink : .shared, key: subnet.description,
        doubt: ipv4 == nil ? Self.joiningTime : Self.routeTime)
    } else {
      // An interface gets an address in 169.254.0.0/16 only once DHCP has failed or if DHCP is off, so there
      // is nothing more to wait for.
      let hasIPv4LinkLocal: Bool = interface.addresses.contains { !$0.isIPv6 }
      self.init(
        interface: interface, kind: isWireless ? .shared : .cable, key: "link-local on \(interface.name)",
        doubt: hasIPv4LinkLocal ? .zero : Self.joiningTime)
    }
  }

  /// Makes the kernel resolve the router's hardware address if it is unknown, by sending an empty datagram to
  /// the router's discard port.
  func askForGateway() {
    guard var gateway = silentGateway else { return }
    let discardPort: UInt16 = 9
    gateway.port = discardPort
    _ = Socket.connectedDatagram(to: gateway)?.descriptor.withNumber { send($0, "", 0, 0) }
  }
}

extension [LocalNetwork] {
  /// Returns the network through which a packet for `address` would leave. Returns nil if the packet would
  /// use none of these networks, for example because it goes through a VPN.
  package func first(toward address: SocketAddress) -> LocalNetwork? {
    guard let source = Socket.connectedDatagram(to: address)?.localAddress else { return nil }
    return first { network in
      network.interface.addresses.contains { $0.ip == source.ip && $0.zone == source.zone }
    }
  }
}

extension Socket {
  /// Returns a UDP socket that is connected to `address`, or nil if there is no route. Connecting selects a
  /// route and sends no packet.
  fileprivate static func connectedDatagram(to address: SocketAddress) -> Socket? {
    guard let socket = try? Socket(.datagram, isIPv6: address.isIPv6, device: nil) else { return nil }
    let result: Int32 = socket.descriptor.withNumber { number in
      address.withPointer(forIPv6: address.isIPv6) { connect(number, $0, $1) }
    }
    return result == 0 ? socket : nil
  }
}
