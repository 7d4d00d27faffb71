import NearbyPlatform

/// Tracks the networks on which one site's URL has been valid. `WebSite` asks it for the hosts to put in the
/// URL, and checks it on every request.
///
/// Once this machine has left one of these networks, the URL is invalid everywhere and for good. That holds
/// even if the same address returns, because another network may assign the same address.
final class PageNetworks: Sendable {
  /// An address of this machine on a working interface.
  private struct LocalAddress: Hashable {
    /// The interface's index, so that an interface which is made again counts as another network.
    let interface: UInt32
    let address: SocketAddress
    /// Whether a phone is likely to reach this address, as it is not through a tunnel or a containers' bridge.
    let isLikely: Bool

    // A bridge changes its kind as its ports come and go, while it stays on the same network.
    static func == (left: Self, right: Self) -> Bool {
      left.interface == right.interface && left.address == right.address
    }

    func hash(into hasher: inout Hasher) { hasher.combine(address) }
  }

  private let interfaces: [String]
  /// The addresses that this machine must keep for the URL to stay valid, or nil once it has lost one.
  private let known = Locked<Set<LocalAddress>?>([])

  /// Starts tracking the named interfaces. An empty list means every interface except loopback.
  init(interfaces: [String]) {
    self.interfaces = interfaces
    _ = update()
  }

  /// Returns whether this machine has an address on `interfaces` that a browser could use.
  static func exist(on interfaces: [String]) -> Bool { !forBrowsers(addresses(on: interfaces)).isEmpty }

  /// Whether this machine has left a network on which the URL was valid. Each access lists the interfaces.
  var wereLeft: Bool { update() == nil }

  /// The hosts to put in the URL, with the one most likely to work first. With no network the host is
  /// 127.0.0.1. The list is empty only after this machine has left a network.
  var hosts: [String] {
    guard let addresses = update() else { return [] }
    var metrics: [UInt32: [SocketAddress: Int]] = [:]
    for interface in NetworkInterface.usable(among: interfaces) {
      metrics[interface.index] = interface.defaultRouteMetrics
    }
    // Ordinary interfaces come first, and among them the one whose default route has the lowest metric.
    func rank(_ local: LocalAddress) -> (Int, Int) {
      (local.isLikely ? 0 : 1, metrics[local.interface]?[local.address] ?? .max)
    }
    return addresses.isEmpty ? ["127.0.0.1"] : addresses.sorted { rank($0) < rank($1) }.map(\.address.host)
  }

  /// Lists this machine's addresses, adds the new ones to `known`, and returns those that a browser can use.
  /// Returns nil once a known address has been lost.
  private func update() -> [LocalAddress]? {
    known.withLock { known in
      let present: [LocalAddress] = Self.addresses(on: interfaces)
      // Loopback always exists, so an empty list means that the listing failed, as when descriptors run out.
      if present.isEmpty, NetworkInterface.all().isEmpty { return known.map(Array.init) }
      guard known?.isSubset(of: present) == true else {
        known = nil
        return nil
      }
      let addresses: [LocalAddress] = Self.forBrowsers(present)
      // A container or a VPN may start and stop while the machine stays on its network. So their addresses
      // are tracked only if there are no others.
      known?.formUnion(addresses.contains(where: \.isLikely) ? addresses.filter(\.isLikely) : addresses)
      return addresses
    }
  }

  private static func addresses(on interfaces: [String]) -> [LocalAddress] {
    NetworkInterface.usable(among: interfaces).flatMap { interface in
      interface.addresses.map {
        LocalAddress(interface: interface.index, address: $0, isLikely: interface.isLocalNetwork)
      }
    }
  }

  /// Returns the IPv4 addresses, or if there are none, the IPv6 addresses that need no zone. IPv6 makes a
  /// larger QR code, and browsers refuse an address with a zone.
  private static func forBrowsers(_ addresses: [LocalAddress]) -> [LocalAddress] {
    let hasIPv4: Bool = addresses.contains { !$0.address.isIPv6 }
    return addresses.filter { hasIPv4 ? !$0.address.isIPv6 : !$0.address.needsZone }
  }
}
