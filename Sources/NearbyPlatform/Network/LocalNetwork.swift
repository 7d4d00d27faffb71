import Glibc

/// The network that one interface is on, told apart from others without asking a network manager.
///
/// A network is its IPv4 prefix and its router's hardware address, since half the world uses 192.168.1.0/24.
/// Anyone on the link can forge both, so this decides what a device says about itself and never whom it
/// trusts.
package struct LocalNetwork: Hashable, Sendable {
  package enum Kind: Hashable, Sendable {
    /// Loopback, or a bridge without a router, as for containers and virtual machines.
    case internalLink
    /// A wire with only link-local addresses.
    case cable
    case shared
  }

  /// A link that is being joined looks like a cable or like a network without IPv4, until DHCP has answered.
  static let joiningTime: Duration = .seconds(10)
  /// A route follows its address by a moment.
  static let routeTime: Duration = .seconds(1)

  package let interface: NetworkInterface
  package let kind: Kind
  /// The same at each visit, and fit to be shown and stored: `192.168.1.0/24 via 3c:a6:2f:01:02:03`.
  package let key: String
  /// How long the link must look like this before `key` is believed. Zero once it is.
  var doubt: Duration
  /// The router, while its hardware address is not known.
  var silentGateway: SocketAddress?

  package init(interface: NetworkInterface, kind: Kind, key: String, doubt: Duration = .zero) {
    self.interface = interface
    self.kind = kind
    self.key = key
    self.doubt = doubt
  }

  /// False while the link may yet turn out to be another network.
  package var isRecognised: Bool { doubt == .zero }

  /// Such a link has nothing to be known by, so its key names only the interface.
  package var isLinkLocal: Bool { interface.subnets.allSatisfy(\.isLinkLocal) }

  /// The networks on the interfaces in `names`. With no names, those on loopback and on every link with
  /// neighbours.
  static func current(on names: [String]) -> [LocalNetwork] {
    let gateways: [UInt32: [SocketAddress]] = RoutingTables.gateways()
    let neighbours: [UInt32: [[UInt8]: [UInt8]]] = gateways.isEmpty ? [:] : RoutingTables.neighbours()
    let bridges: Set<UInt32> = RoutingTables.bridges()
    return NetworkInterface.all().filter { interface in
      interface.isUp && !interface.addresses.isEmpty
        && (names.isEmpty
          ? interface.isLoopback || interface.findsNeighbours : names.contains(interface.name))
    }.map { interface in
      LocalNetwork(
        on: interface, gateways: gateways[interface.index] ?? [],
        neighbours: neighbours[interface.index] ?? [:],
        isBridge: bridges.contains(interface.index),
        isWireless: access("/sys/class/net/\(interface.name)/phy80211", F_OK) == 0)
    }
  }

  init(
    on interface: NetworkInterface, gateways: [SocketAddress], neighbours: [[UInt8]: [UInt8]], isBridge: Bool,
    isWireless: Bool
  ) {
    let routable: [Subnet] = interface.subnets.filter { !$0.isLinkLocal }
    let ipv4: Subnet? = routable.first { !$0.isIPv6 }
    let gateway: SocketAddress? = gateways.first { $0.isIPv6 == (ipv4 == nil) }
    if interface.isLoopback {
      self.init(interface: interface, kind: .internalLink, key: "this machine")
    } else if let gateway, interface.findsNeighbours {
      let hardware: String? = neighbours[gateway.ip]?.map { hexadecimal([$0]) }.joined(separator: ":")
      // Providers change IPv6 prefixes, so those are left out.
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
      // An address in 169.254.0.0/16 is taken once DHCP has failed, or where it is not wanted.
      let hasGivenUp: Bool = interface.addresses.contains { !$0.isIPv6 }
      self.init(
        interface: interface, kind: isWireless ? .shared : .cable, key: "link-local on \(interface.name)",
        doubt: hasGivenUp ? .zero : Self.joiningTime)
    }
  }

  /// Has the kernel look up a silent router's hardware address, by sending it an empty datagram to discard.
  func askForGateway() {
    guard var gateway = silentGateway else { return }
    gateway.port = 9
    _ = Socket.aimed(at: gateway)?.descriptor.withNumber { send($0, "", 0, 0) }
  }
}

extension [LocalNetwork] {
  /// The one through which a packet for `address` would leave. Nil for none of them, such as through a VPN.
  package func first(toward address: SocketAddress) -> LocalNetwork? {
    guard let source = Socket.aimed(at: address)?.localAddress else { return nil }
    return first { network in
      network.interface.addresses.contains { $0.ip == source.ip && $0.zone == source.zone }
    }
  }
}

extension Socket {
  /// A datagram socket that is connected to `address`, which sends nothing. Nil if no route leads there.
  fileprivate static func aimed(at address: SocketAddress) -> Socket? {
    guard let socket = try? Socket(.datagram, isIPv6: address.isIPv6, device: nil) else { return nil }
    let result: Int32 = socket.descriptor.withNumber { number in
      address.withPointer(forIPv6: address.isIPv6) { connect(number, $0, $1) }
    }
    return result == 0 ? socket : nil
  }
}
