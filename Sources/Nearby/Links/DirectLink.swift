import NearbyPlatform
import NearbyWire

/// A way from one of this machine's interfaces to one of a peer's, with no router between them.
struct DirectLink: Hashable, Sendable {
  let interface: String
  /// The peer's addresses on it. Link-local ones come first, since their answers return the same way even
  /// when several interfaces are on one network.
  let addresses: [SocketAddress]

  /// Every pair of interfaces that may be joined, the likeliest first.
  ///
  /// A shared prefix shows that. A link-local address shows nothing, so it is tried on each interface.
  static func all(from interfaces: [NetworkInterface], to peer: [[Endpoint]]) -> [DirectLink] {
    // Two machines often give a bridge for their containers the same address.
    let own = Set<[UInt8]>(interfaces.flatMap(\.addresses).filter { !$0.needsZone }.map(\.ip))
    let theirs: [[SocketAddress]] = peer.map {
      $0.compactMap(SocketAddress.init).filter { !own.contains($0.ip) }
    }
    var likely: [DirectLink] = []
    var possible: [DirectLink] = []
    for interface in interfaces where interface.isLocalNetwork {
      func isNeighbour(_ address: SocketAddress) -> Bool { !address.needsZone && interface.reaches(address) }
      // A link-local address that several of the peer's interfaces have can lead to only one of them from here.
      var seen: Set<SocketAddress> = []
      let matching: [[SocketAddress]] = theirs.filter { $0.contains(where: isNeighbour) }
      for group in matching + theirs.filter({ !matching.contains($0) }) {
        let reached: [SocketAddress] = group.filter { interface.reaches($0) && seen.insert($0).inserted }
        guard !reached.isEmpty else { continue }
        let link = DirectLink(
          interface: interface.name, addresses: reached.filter(\.needsZone) + reached.filter(isNeighbour))
        if matching.contains(group) { likely.append(link) } else { possible.append(link) }
      }
    }
    return likely + possible
  }

  /// Whether both lead from the same interface to the same one.
  func overlaps(_ other: DirectLink) -> Bool {
    interface == other.interface && addresses.contains { own in other.addresses.contains { $0.ip == own.ip } }
  }
}
