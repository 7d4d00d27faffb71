import NearbyWire
import Testing

@testable import Nearby
@testable import NearbyPlatform

struct DirectLinkTests {
  private func interface(_ name: String, _ hosts: String..., isTunnel: Bool = false) -> NetworkInterface {
    let addresses = hosts.map { SocketAddress(numeric: $0, port: 0)! }
    return NetworkInterface(
      name: name, index: 1, isUp: true, isLoopback: false, findsNeighbours: !isTunnel, addresses: addresses,
      subnets: addresses.map { address in
        Subnet(address, mask: address.ip.indices.map { $0 < (address.isIPv6 ? 8 : 3) ? 255 : 0 })
      })
  }

  private func links(_ own: [NetworkInterface], _ peer: [[String]]) -> [String] {
    let endpoints = peer.map { $0.map { Endpoint(ip: SocketAddress(numeric: $0, port: 0)!.ip, port: 1) } }
    return DirectLink.all(from: own, to: endpoints).map {
      ([$0.interface] + $0.addresses.map(\.host)).joined(separator: " ")
    }
  }

  @Test func eachInterfaceOnOneNetworkIsPairedWithEachOfThePeers() {
    #expect(
      links([interface("wlan0", "10.0.0.1"), interface("eth0", "10.0.0.2")], [["10.0.0.8"], ["10.0.0.9"]])
        == ["wlan0 10.0.0.8", "wlan0 10.0.0.9", "eth0 10.0.0.8", "eth0 10.0.0.9"])
  }

  @Test func routedAddressesTunnelsAndOwnAddressesAreLeftOut() {
    let own = [
      interface("eth0", "10.0.0.1"), interface("wg0", "10.9.0.1", isTunnel: true),
      interface("docker0", "172.17.0.1"),
    ]
    #expect(links(own, [["10.0.1.8", "127.0.0.1"], ["10.9.0.2"], ["172.17.0.1"]]) == [])
  }

  @Test func manyLaterInterfacesDoNotPushBackThePairsOfTheFirstOnes() {
    let own = (0..<20).map { interface("eth\($0)", "fe80::1") }
    let first = links(own, (0..<16).map { ["fe80::2:\($0)"] }).prefix(NearbyLimits.directLinks)
    #expect(first.contains("eth4 fe80::2:4"))
  }

  @Test func aBridgeIsAsGoodAsItsBestPort() {
    func kind(ofBridgeWith ports: String?...) -> InterfaceKind {
      let links = ports.map { RoutingTables.Link(index: 2, name: "port", type: $0, master: 1) }
      return InterfaceKind(of: .init(index: 1, name: "br0", type: "bridge"), among: links)
    }
    #expect(kind(ofBridgeWith: "veth", "veth") == .containerBridge)
    #expect(kind(ofBridgeWith: "veth", "tun") == .tunnel)
    #expect(kind(ofBridgeWith: "veth", "tun", nil) == .hardware)
  }

  @Test func aLinkLocalAddressIsTriedOnceOnEachInterface() {
    let own = [interface("eth0", "10.0.0.1", "fe80::1"), interface("eth1", "10.0.1.1", "fe80::1")]
    #expect(
      links(own, [["10.0.0.2", "fe80::2"], ["10.0.1.2", "fe80::2"], ["fe80::3"]])
        == ["eth0 fe80::2 10.0.0.2", "eth1 fe80::2 10.0.1.2", "eth0 fe80::3", "eth1 fe80::3"])
  }
}
