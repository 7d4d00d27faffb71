import NearbyPlatform

/// The networks on which one link has answered. `WebSite` asks it where the link works now.
///
/// Once this machine has left one of them, the link works nowhere, even if the same address comes back: another
/// network may give out the same address.
final class PageNetworks: Sendable {
  /// An address of this machine on a working interface.
  private struct Place: Hashable {
    /// Bridges for containers and virtual machines, and tunnels, are seldom where the phone is.
    private static let unlikelyNames: [String] = [
      "docker", "br-", "virbr", "veth", "lxc", "lxd", "cni", "podman", "tun", "tailscale", "wg",
    ]

    let interface: String
    let address: SocketAddress

    var isLikely: Bool { !Self.unlikelyNames.contains(where: interface.hasPrefix) }
  }

  private let interfaces: [String]
  /// Nil once one of them has been left.
  private let known = Locked<Set<Place>?>([])

  /// Empty `interfaces` means all but loopback.
  init(interfaces: [String]) {
    self.interfaces = interfaces
    _ = update()
  }

  /// Whether this machine has an address that a browser could be given.
  static func exist(on interfaces: [String]) -> Bool { !forBrowsers(places(on: interfaces)).isEmpty }

  var wereLeft: Bool { update() == nil }

  /// The hosts that a browser can be given, the likeliest first. There is always one, until a network is left.
  var hosts: [String] {
    guard let places = update() else { return [] }
    var metrics: [String: [SocketAddress: Int]] = [:]
    for interface in NetworkInterface.usable(among: interfaces) {
      metrics[interface.name] = interface.defaultRouteMetrics
    }
    func rank(_ place: Place) -> (Int, Int) {
      (place.isLikely ? 0 : 1, metrics[place.interface]?[place.address] ?? .max)
    }
    return places.isEmpty ? ["127.0.0.1"] : places.sorted { rank($0) < rank($1) }.map(\.address.host)
  }

  /// Notes the networks that were joined, and returns the places for browsers. Nil once a network was left.
  private func update() -> [Place]? {
    known.withLock { known in
      let present: [Place] = Self.places(on: interfaces)
      // Loopback is always listed, so an empty list is a failure to look, as when descriptors have run out.
      if present.isEmpty, NetworkInterface.all().isEmpty { return known.map(Array.init) }
      guard known?.isSubset(of: present) == true else {
        known = nil
        return nil
      }
      let places: [Place] = Self.forBrowsers(present)
      // A container or a VPN may come and go while the machine stays where it is.
      known?.formUnion(places.contains(where: \.isLikely) ? places.filter(\.isLikely) : places)
      return places
    }
  }

  private static func places(on interfaces: [String]) -> [Place] {
    NetworkInterface.usable(among: interfaces).flatMap { interface in
      interface.addresses.map { Place(interface: interface.name, address: $0) }
    }
  }

  /// Browsers refuse an address with a zone, and IPv6 makes a larger QR code.
  private static func forBrowsers(_ places: [Place]) -> [Place] {
    let hasIPv4: Bool = places.contains { !$0.address.isIPv6 }
    return places.filter { hasIPv4 ? !$0.address.isIPv6 : !$0.address.needsZone }
  }
}
