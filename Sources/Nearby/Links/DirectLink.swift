import NearbyPlatform
import NearbyWire

/// A link from one of this machine's interfaces to one of a peer's, with no router between them. `LinkFinder`
/// opens a connection over each.
struct DirectLink: Hashable, Sendable {
  let interface: String
  /// The peer's addresses on the link. Link-local addresses come first, because replies from them return over
  /// the same link even when several interfaces are on one network.
  let addresses: [SocketAddress]

  /// Returns every pair of a local and a remote interface that may share a link. `peer` has the endpoints of
  /// each remote interface.
  ///
  /// Pairs with a common subnet come first. A link-local address gives no such hint, so it is tried on each
  /// interface. Those guesses are ordered so that both sides' first interfaces come first, and a limit on the
  /// number of links leaves out only pairs of later ones.
  static func all(from interfaces: [NetworkInterface], to peer: [[Endpoint]]) -> [DirectLink] {
    // Addresses that this machine has too are skipped. Two machines often give their container bridges the
    // same address.
    let own = Set<[UInt8]>(interfaces.flatMap(\.addresses).filter { !$0.needsZone }.map(\.ip))
    let theirs: [[SocketAddress]] = peer.map {
      $0.compactMap(SocketAddress.init).filter { !own.contains($0.ip) }
    }
    var likely: [DirectLink] = []
    var possible: [(rank: Int, link: DirectLink)] = []
    for (position, interface) in interfaces.filter(\.isLocalNetwork).enumerated() {
      func isNeighbour(_ address: SocketAddress) -> Bool { !address.needsZone && interface.reaches(address) }
      // Several of the peer's interfaces may have the same link-local address. From one local interface it
      // leads to only one of them, so it is used once.
      var seen: Set<SocketAddress> = []
      let matching: [[SocketAddress]] = theirs.filter { $0.contains(where: isNeighbour) }
      for group in matching + theirs.filter({ !matching.contains($0) }) {
        let reached: [SocketAddress] = group.filter { interface.reaches($0) && seen.insert($0).inserted }
        guard !reached.isEmpty else { continue }
        let link = DirectLink(
          interface: interface.name, addresses: reached.filter(\.needsZone) + reached.filter(isNeighbour))
        if matching.contains(group) {
          likely.append(link)
        } else {
          possible.append((max(position, theirs.firstIndex(of: group) ?? 0), link))
        }
      }
    }
    return likely + possible.sorted { $0.rank < $1.rank }.map(\.link)
  }

  /// Returns whether both links join the same local interface to the same remote interface.
  func overlaps(_ other: DirectLink) -> Bool {
    interface == other.interface && addresses.contains { own in other.addresses.contains { $0.ip == own.ip } }
  }
}
