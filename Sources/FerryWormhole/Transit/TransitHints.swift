import FerryHome
import Nearby
import NearbyPlatform

/// Where one side of a wormhole can be reached: its own addresses, and the relays at which it waits.
///
/// The other side chooses what it sends, so decoding keeps only a few hints, and no direct one that is a host
/// name or that leads to this machine or its link.
struct TransitHints: Decodable, Sendable {
  private enum CodingKeys: String, CodingKey { case hints = "hints-v1" }

  /// One hint. Kinds and shapes that Ferry does not know decode without an address.
  private struct Hint: Decodable {
    private enum CodingKeys: CodingKey { case type, hostname, port, hints }

    var address: Address?
    var relays: [Address] = []

    init(from decoder: any Decoder) {
      guard let members = try? decoder.container(keyedBy: CodingKeys.self) else { return }
      let type: String? = try? members.decode(String.self, forKey: .type)
      if type == "relay-v1", decoder.codingPath.count < Self.deepestPath {
        relays = (try? members.decode([Hint].self, forKey: .hints))?.compactMap(\.address) ?? []
      } else if type == "direct-tcp-v1", let host = try? members.decode(String.self, forKey: .hostname),
        let port = try? members.decode(UInt16.self, forKey: .port),
        let parsed = try? Address(host, defaultPort: port), parsed.mediumPlace == nil
      {
        address = parsed
      }
    }

    /// The depth at which a hint can only be inside another one.
    private static let deepestPath: Int = 4
  }

  var direct: [SocketAddress] = []
  var relays: [Address] = []

  init() {}

  init(from decoder: any Decoder) throws {
    let hints: [Hint] = try decoder.container(keyedBy: CodingKeys.self).decode([Hint].self, forKey: .hints)
    let numeric: [SocketAddress] = hints.compactMap(\.address).compactMap {
      SocketAddress(numeric: $0.host, port: $0.port)
    }
    direct = Array(numeric.filter(\.isElsewhere).prefix(WormholeLimits.directHints))
    relays = Array(hints.flatMap(\.relays).prefix(WormholeLimits.relayHints))
  }

  var json: JSONObject {
    func hint(_ host: String, _ port: UInt16) -> JSONObject {
      ["type": "direct-tcp-v1", "priority": 0, "hostname": host, "port": Int(port)]
    }
    let abilities: [JSONObject] = [["type": "direct-tcp-v1"], ["type": "relay-v1"]]
    let relayed: [JSONObject] = relays.map {
      ["type": "relay-v1", "hints": [hint($0.host, $0.port)] as [JSONObject]]
    }
    return ["abilities-v1": abilities, "hints-v1": direct.map { hint($0.host, $0.port) } + relayed]
  }
}

extension SocketAddress {
  /// Whether this can be another machine's address on a routed network. Loopback, unspecified, link-local and
  /// multicast addresses cannot, and services that trust their callers listen there.
  var isElsewhere: Bool {
    guard isIPv6 else { return (1..<224).contains(ip[0]) && !isLoopback && !ip.starts(with: [169, 254]) }
    return ip[0] != 0 && ip[0] != 0xFF && !needsZone
  }
}
