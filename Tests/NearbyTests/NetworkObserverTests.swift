import FerryTestSupport
import Foundation
import Testing

@testable import Nearby
@testable import NearbyPlatform

struct NetworkObserverTests {
  /// The netlink sockets on this host that have joined the groups for links and addresses, as Ferry's does.
  private func observerCount(on host: LabHost) async throws -> Int {
    try await host.shell("cat /proc/net/netlink").ranges(of: " 00000111 ").count
  }

  @Test func allNodesShareOneObserverWhichRunsOnlyWhileItIsFollowed() async throws {
    try await inOwnProcess { _, here in
      try await withNodes(configurations("alice", "bob")) { nodes in
        let before = try await observerCount(on: here)
        #expect(before == 0)
        let streams = nodes.map(\.networkChanges)
        #expect(try await observerCount(on: here) == 1)
        try await here.shell("ip address add 10.88.0.1/24 dev eth0")
        for stream in streams { #expect(await stream.contains { _ in true }) }
      }
      try await waitUntil("the observer to end") { try await observerCount(on: here) == 0 }
    }
  }

  /// The connection itself stays healthy here, so only the wake can end it.
  @Test func afterALongSleepASessionReconnectsWithoutWaitingForTheHeartbeat() async throws {
    try await inOwnProcess { _, here in
      let configurations = try ["alice", "bob"].map {
        Node.Configuration(service: try ServiceType("wake"), name: $0, identity: try .generate())
      }
      try await withNodes(configurations) { nodes in
        let near = nodes[0].makeSession()
        let far = nodes[1].makeSession()
        let address = Address(host: here.address, port: try nodes[1].listen())
        async let accepted = nodes[1].nextInvitation().accept(into: far)
        try await near.invite(addresses: [address], expecting: nil, timeout: patience)
        _ = try await accepted
        try await near.reach(.connected)
        NetworkObserver.shared.noteWake(after: .seconds(600))
        try await near.reach(.connecting)
        try await near.send("awake")
        #expect(try await far.nextText() == "awake")
      }
    }
  }
}
