import FerryTestSupport
import Foundation
import Nearby
import Testing

@Suite struct MemoryNetworkTests {
  private func node(_ name: String, on network: MemoryNetwork, service: String = "game") throws -> Node {
    var configuration = Node.Configuration(
      service: try ServiceType(service), name: name, identity: try .generate())
    configuration.network = network
    return try Node.start(configuration)
  }

  /// How many TCP, UDP and netlink sockets there are in this process's network namespace.
  private func networkSockets() throws -> Int {
    try ["tcp", "tcp6", "udp", "udp6", "netlink"].map {
      try String(contentsOfFile: "/proc/self/net/\($0)", encoding: .utf8).count(where: \.isNewline)
    }.reduce(0, +)
  }

  @Test func nodesDoEverythingWithoutANetworkSocket() async throws {
    try await inOwnProcess { _, _ in
      let network = MemoryNetwork()
      let before = try networkSockets()
      let alice = try node("alice", on: network)
      let bob = try node("bob", on: network)
      let carol = try node("carol", on: network)
      let near = alice.makeSession()
      let far = bob.makeSession()
      let third = carol.makeSession()
      try await bob.advertise(info: ["room": "7"])
      let found = try await near.snapshots.first { !$0.nearby.isEmpty }?.nearby
      #expect(found?.map(\.peer) == [bob.peer] && found?.first?.info == ["room": "7"])
      async let invited = near.invite(bob.peer)
      try await bob.nextInvitation().accept(into: far)
      _ = try await invited
      try await near.add(carol, into: third)
      try await waitUntil("the mesh") { far.connectedPeers.count == 2 }

      try await near.send(Data("quick".utf8), to: [bob.peer], delivery: .unreliable)
      #expect(try await far.nextText() == "quick")
      let stream = try await near.openStream(named: "log", to: bob.peer)
      let data = randomData(3 << 20)
      async let read = far.nextStream().readToEnd()
      try await stream.write(data)
      stream.close()
      #expect(try await read == data)
      await bob.suspend()
      try await near.send("kept", to: [bob.peer])
      try await bob.resume()
      #expect(try await far.nextText() == "kept")
      #expect(try networkSockets() == before)
    }
  }

  @Test func nodesSeeOnlyTheirOwnNetworkAndService() async throws {
    try requireLab()
    let network = MemoryNetwork()
    let alice = try node("alice", on: network)
    let bob = try node("bob", on: network)
    let others = [try node("far", on: MemoryNetwork()), try node("other", on: network, service: "chess")]
    for other in others + [bob] { try await other.advertise() }
    let session = alice.makeSession()
    #expect(try await session.snapshots.first { _ in true }?.nearby.map(\.peer) == [bob.peer])
    #expect(try await failure { try alice.listen(port: bob.port!) }.code == .portInUse)
    try await withNodes(configurations("real")) { nodes in
      let port = try nodes[0].listen(port: 20016)
      let addresses = ["127.0.0.1", "localhost"].map { Address(host: $0, port: port) }
      #expect(
        try await failure { try await session.invite(addresses: addresses, expecting: nil) }.code
          == .unreachable)
    }
    await bob.stopAdvertising()
    #expect(try await session.snapshots.first { _ in true }?.nearby == [])
    withExtendedLifetime(others) {}
  }

  @Test func snapshotsFollowAPeerFromNearbyToGone() async throws {
    let network = MemoryNetwork()
    let alice = try node("alice", on: network)
    let bob = try node("bob", on: network)
    let session = alice.makeSession()
    var snapshots = session.snapshots.makeAsyncIterator()
    func counts() async throws -> [Int]? {
      try await snapshots.next().map { [$0.nearby.count, $0.connecting.count, $0.connected.count] }
    }
    #expect(try await counts() == [0, 0, 0])
    try await bob.advertise()
    #expect(try await counts() == [1, 0, 0])
    async let invited = session.invite(bob.peer)
    #expect(try await counts() == [1, 1, 0])
    try await bob.nextInvitation().accept(into: bob.makeSession())
    _ = try await invited
    #expect(try await counts() == [1, 0, 1])
    await bob.stop()
    #expect(try await counts() == [0, 0, 0])
    async let search = failure { try await session.invite(bob.peer, timeout: .seconds(Int.max)) }
    session.close()
    #expect(try await counts() == nil)
    #expect(try await search.code == .closed)
  }

  @Test func anOwnedNodeRunsUntilItIsStoppedOrItAndItsSessionsAreReleased() async throws {
    let network = MemoryNetwork()
    let bob = try node("bob", on: network)
    let far = bob.makeSession()
    var near: Session? = try node("alice", on: network).makeSession()
    try await near?.add(bob, into: far)
    try await near?.send("last words")
    near = nil
    #expect(try await far.nextText() == "last words")
    #expect(try await far.nextDeparture().code == .notConnected)
    async let other: Void = bob.stop()
    await bob.stop()
    await other
    #expect(await bob.invitations.next() == nil)
    #expect(try await failure { try await bob.advertise() }.code == .closed)
  }
}
