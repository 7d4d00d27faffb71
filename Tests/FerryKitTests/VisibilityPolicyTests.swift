import FerryTestSupport
import Nearby
import Testing

@testable import FerryHome
@testable import NearbyPlatform

private func address(_ host: String) throws -> SocketAddress {
  try #require(SocketAddress(numeric: host, port: 0))
}

/// A link with these hosts as its addresses. `router` is the last byte of the gateway's hardware address.
private func link(
  _ hosts: String..., gateway: String? = nil, router: UInt8? = nil, isBridge: Bool = false,
  isWireless: Bool = false,
  index: UInt32 = 2
) throws -> LocalNetwork {
  var interface = NetworkInterface(name: "eth\(index)", index: index, isUp: true, isLoopback: false)
  interface.findsNeighbours = true
  interface.addresses = try hosts.map(address)
  interface.subnets = interface.addresses.map {
    Subnet($0, mask: $0.isIPv6 ? (0..<16).map { $0 < 8 ? 255 : 0 } : [255, 255, 255, 0])
  }
  let gateways = try [gateway].compactMap { try $0.map(address) }
  return LocalNetwork(
    on: interface, gateways: gateways,
    neighbours: router.map { [gateways[0].ip: [2, 0, 0, 0, 0, $0]] } ?? [:],
    isBridge: isBridge, isWireless: isWireless)
}

private func settled(_ network: LocalNetwork) -> LocalNetwork {
  var network = network
  network.doubt = .zero
  return network
}

struct VisibilityPolicyTests {
  private let home: LocalNetwork
  private let cafe: LocalNetwork
  private var policy = VisibilityPolicy(records: VisibilityStore.Records(), now: 1000)

  init() throws {
    home = try link("192.168.1.5", gateway: "192.168.1.1", router: 1)
    cafe = try link("192.168.1.5", gateway: "192.168.1.1", router: 2)
    policy.records.firstNetworks = [home.key]
  }

  private func levels(_ networks: LocalNetwork...) -> [String] {
    policy.levels(on: networks).map { "\($0.level) \($0.reason)" }
  }

  private mutating func choose(_ level: Visibility, on network: LocalNetwork, until: Int64? = nil) {
    policy.records.choices.append(
      .init(network: network.key, level: level, until: until, serial: policy.records.lastSerial + 1))
  }

  @Test func aNetworkIsItsPrefixAndItsRouter() throws {
    #expect(home.key == "192.168.1.0/24 via 02:00:00:00:00:01" && cafe.key != home.key)
    #expect(
      try link("192.168.1.77", "2001:db8::1", gateway: "192.168.1.1", router: 1, index: 3).key == home.key)
    #expect(try link("192.168.2.5", gateway: "192.168.2.1", router: 1).key != home.key)
  }

  @Test mutating func theDefaultsDependOnTheNetworkAndOnWhetherAPersonAttends() throws {
    #expect(levels(home, cafe) == ["everyone firstNetwork", "trusted otherNetwork"])
    #expect(
      levels(try link("169.254.3.4"), settled(try link("fe80::1"))) == ["everyone cable", "everyone cable"])
    #expect(levels(settled(try link("fe80::1", isWireless: true))) == ["trusted otherNetwork"])
    let containers = settled(try link("172.17.0.1", isBridge: true))
    #expect(
      levels(containers, cafe) == ["trusted otherNetwork"] && levels(containers) == ["everyone offline"])
    policy.isAttended = true
    #expect(levels(cafe) == ["everyone attended"])
    choose(.trusted, on: cafe)
    #expect(levels(cafe) == ["trusted chosen"])
  }

  @Test mutating func aLinkThatIsBeingJoinedIsNotTakenForACableOrForHome() throws {
    let joining = [
      try link("fe80::1"), try link("192.168.1.5"), try link("192.168.1.5", gateway: "192.168.1.1"),
      try link("2001:db8::5", gateway: "fe80::1", router: 1),
    ]
    for network in joining { choose(.everyone, on: network) }
    #expect(joining.flatMap { levels($0) } == Array(repeating: "trusted joining", count: 4))
    #expect(!joining.contains(where: policy.isFamiliar))
    choose(.off, on: cafe)
    #expect(joining.flatMap { levels($0) } == Array(repeating: "off joining", count: 4))
  }

  @Test mutating func aChoiceForAWhileGivesWayToWhatWasBefore() {
    choose(.off, on: home)
    choose(.everyone, on: home, until: 1600)
    #expect(policy.levels(on: [home]).map(\.until) == [1600] && levels(home) == ["everyone chosen"])
    policy.now = 1600
    #expect(levels(home) == ["off chosen"])
  }

  @Test mutating func hiddenOverridesOnlyEarlierChoices() {
    choose(.everyone, on: home)
    policy.hiddenAfter = policy.records.lastSerial
    #expect(levels(home, cafe) == ["off hidden", "off hidden"])
    choose(.everyone, on: cafe)
    #expect(levels(home, cafe) == ["off hidden", "everyone chosen"])
  }

  @Test mutating func anOlderHomeTakesForItsFirstNetworkOneWhereItReachedItsDevices() throws {
    policy.records.firstNetworks = []
    let hotel = try link("10.1.1.9", gateway: "10.1.1.1", router: 3)
    #expect(policy.firstNetworks(among: [hotel, try link("169.254.3.4")]) == [hotel.key])
    policy.rememberedAddresses = [try address("192.168.1.20")]
    #expect(policy.firstNetworks(among: [hotel]).isEmpty && levels(hotel) == ["trusted otherNetwork"])
    #expect(policy.firstNetworks(among: [home]) == [home.key])
  }

  @Test func aTagIsRenewedWithoutAGapAndNeverShownTwice() throws {
    let keys = try (0..<2).map { number in
      try PairTag.Key(
        for: Peer(id: try Identity.generate().id, name: "peer"),
        sharing: try #require(PairSecret(bytes: Array(repeating: number, count: 32))))
    }
    var plan = BeaconPlan(for: try Identity.generate().id)
    var now = ContinuousClock.now
    func shown(on network: LocalNetwork, for keys: [PairTag.Key]) throws -> [Beacon] {
      try plan.update([(network, .trusted)], keys: keys, at: now)
      return plan.beacons
    }
    let first = try shown(on: cafe, for: keys)
    #expect(try first.count == 1 && first[0].tag != nil && shown(on: cafe, for: keys) == first)
    let start = now
    now = try #require(plan.deadline(after: now))
    let both = try shown(on: cafe, for: keys)
    #expect(both.count == 2 && both[0] == first[0] && both[1] != first[0])
    now = try #require(plan.deadline(after: now))
    #expect(try shown(on: cafe, for: keys) == [both[1]] && now - start == BeaconPlan.tagLifetime)
    let afterForgetting = try shown(on: cafe, for: [keys[0]])
    #expect(afterForgetting.count == 1 && afterForgetting != [both[1]])
    #expect(try shown(on: home, for: [keys[0]]) != afterForgetting)
    #expect(try shown(on: home, for: []).isEmpty)
  }

  @Test func oneConnectionLeavesBothWithASecretUntilTheDeviceIsForgotten() async throws {
    let ada = try await LoopbackDevice("ada")
    let bob = try await LoopbackDevice("bob")
    try await ada.home.store.trust(bob.id, as: "bob")
    try await bob.home.store.trust(ada.id, as: "ada")
    #expect(ada.home.visibility.unmet.map(\.name) == ["bob"])
    let note = try ada.folder.write("note", "hello")
    let status = try await bob.receiving { try await ada.send(note, to: bob.target) }
    #expect(status == .done)
    let secret = try #require(try await Home(ada.home.settings).visibility.secret(with: bob.id))
    #expect(bob.home.visibility.secret(with: ada.id) == secret)
    try await ada.home.store.forget(bob.id)
    try await ada.home.visibility.reload()
    #expect(ada.home.visibility.records.value.secrets.isEmpty)
  }
}
