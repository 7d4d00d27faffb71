/// What a network interface leads to. It decides whether the interface can be a link to another device, and
/// whether a phone is likely to reach this machine through it. The cases are in the order of preference.
package enum InterfaceKind: Comparable, Sendable {
  /// A network card or a radio, or a bridge that has one among its ports.
  case hardware
  /// A virtual interface that may lead to a real network: a VLAN, a bond, or the `eth0` of a container.
  case virtual
  /// A VPN or an overlay, or a bridge that has nothing better among its ports. Some, such as a TAP device,
  /// have the same flags as Ethernet.
  case tunnel
  /// A bridge that joins only this machine's containers.
  case containerBridge
  /// A port of a bridge or a bond, such as the host's end of a container's veth pair. Packets that arrive on
  /// it go to the bridge or the bond, so its own addresses lead nowhere.
  case port

  /// The kernel's names for the types of virtual interface that pass frames on without wrapping them.
  private static let plainTypes: Set<String> = [
    "veth", "netkit", "vlan", "macvlan", "ipvlan", "bond", "team", "dsa", "ipoib", "openvswitch", "batadv",
  ]

  /// Classifies `link`, which is one of `all`.
  init(of link: RoutingTables.Link, among all: [RoutingTables.Link]) {
    // A member of a VRF has a master too, but keeps its own addresses.
    if link.master != nil, link.masterType != "vrf" {
      self = .port
    } else if link.type == "bridge" {
      let outward: [RoutingTables.Link] = all.filter { $0.master == link.index && $0.type != "veth" }
      self = outward.map { Self(type: $0.type) }.min() ?? .containerBridge
    } else {
      self.init(type: link.type)
    }
  }

  private init(type: String?) {
    self = type.map { Self.plainTypes.contains($0) ? .virtual : .tunnel } ?? .hardware
  }
}
