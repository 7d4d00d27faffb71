import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

extension Discoveries.AsyncIterator {
  /// Reads events until a found or updated peer matches.
  fileprivate mutating func sight(_ matches: (DiscoveredPeer) -> Bool = { _ in true }) async throws
    -> DiscoveredPeer
  {
    while true {
      switch try #require(try await next()) {
      case .found(let peer), .updated(let peer): if matches(peer) { return peer }
      case .lost: break
      }
    }
  }

  fileprivate mutating func loss() async throws -> Peer {
    while true { if case .lost(let gone) = try #require(try await next()) { return gone.peer } }
  }
}

@Suite struct BrowsingTests {
  @Test func aPeerIsFoundUpdatedLostAndFoundAgainButNeverOneselfOrAnotherType() async throws {
    try await withNodes(configurations("alice", "bob") + configurations("other type")) { nodes in
      for node in [nodes[0], nodes[2]] { try await node.advertise() }
      let info = ["room": "küche", "empty": "", "long": String(repeating: "x", count: 250)]
      try await nodes[1].advertise(info: info)
      var events = nodes[0].browse().makeAsyncIterator()
      let found = try await events.sight()
      #expect(found.peer == nodes[1].peer && found.info == info)

      try await nodes[1].advertise(info: ["room": "hall"])
      #expect(try await events.sight { $0.info != info }.info == ["room": "hall"])
      await nodes[1].stopAdvertising()
      #expect(try await events.loss() == nodes[1].peer)
      try await nodes[1].advertise()
      #expect(try await events.sight().peer == nodes[1].peer)
    }
  }

  @Test(arguments: [
    ["": "a"], ["a=b": ""], ["_id": "a"], ["é": ""], ["k": String(repeating: "x", count: 254)],
  ])
  func informationThatCannotBeCarriedIsAnError(info: [String: String]) async throws {
    try await withNodes(configurations("alice")) { nodes in
      let error = try await failure { try await nodes[0].advertise(info: info) }
      #expect(error.code == .invalidArgument)
    }
  }

  @Test func peersWithOneNameAreTwoEntriesAndEachHasAllItsAddresses() async throws {
    try await inOwnProcess { _, _ in
      var all = try configurations("alice", "twin", "twin")
      for index in all.indices { all[index].interfaces = ["lo", "eth0"] }
      try await withNodes(all) { nodes in
        for node in nodes[1...] { try await node.advertise() }
        var found: [PeerID] = []
        var complete: Set<PeerID> = []
        for try await event in nodes[0].browse() {
          if case .found(let peer) = event { found.append(peer.peer.id) }
          switch event {
          case .found(let peer), .updated(let peer), .lost(let peer):
            if Set(peer.addresses.map(\.host)).isSuperset(of: ["127.0.0.1", "10.77.0.1"]) {
              complete.insert(peer.peer.id)
            }
          }
          if complete.count == 2 { break }
        }
        #expect(found.sorted() == nodes[1...].map(\.peer.id).sorted())
      }
    }
  }

  @Test func aForgedRecordDoesNotHideTheRealPeer() async throws {
    let all = try configurations("alice", "bob", "forger")
    try await withNodes(all) { nodes in
      try await nodes[1].advertise()
      var events = nodes[0].browse().makeAsyncIterator()
      _ = try await events.sight()
      let forger = try claim(toBe: nodes[1].peer.id, service: all[0].service, port: try nodes[2].listen())
      defer { forger.stop() }
      let found = try await events.sight { $0.addresses.first?.port == nodes[2].port }
      async let invited = nodes[0].makeSession().invite(found, timeout: patience)
      try await nodes[1].nextInvitation().accept(into: nodes[1].makeSession())
      #expect(try await invited == nodes[1].peer)
    }
  }

  @Test func aPeerThatDiesWithoutGoodbyeIsLostLongBeforeItsRecordsExpire() async throws {
    let all = try configurations("alice", "bob")
    try await withNodes(all) { nodes in
      try await nodes[1].advertise()
      var events = nodes[0].browse().makeAsyncIterator()
      _ = try await events.sight()
      // These records are answered for ever, so only the closed port can give the death away.
      let id = try Identity.generate().id
      let ghost = try claim(toBe: id, service: all[0].service, port: 1)
      defer { ghost.stop() }
      _ = try await events.sight { $0.peer.id == id }
      #expect(try await events.loss().id == id)
    }
  }

  @Test func aPeerThatRestartsWithoutGoodbyeIsNews() async throws {
    let all = try configurations("alice")
    try await withNodes(all) { nodes in
      let id = try Identity.generate().id
      let listener = try RawListener()
      let discovery = try ServiceDiscovery(interfaces: ["lo"])
      defer { discovery.stop() }
      let publication = try discovery.publish(record(id, all[0].service, listener.address.port, run: 1))
      var events = nodes[0].browse().makeAsyncIterator()
      let before = try await events.sight()
      try publication.update(text: record(id, all[0].service, listener.address.port, run: 2).text)
      #expect(try await events.sight { $0.addresses == before.addresses }.peer == before.peer)
    }
  }

  @Test func theFirstExampleGreetsAnotherHost() async throws {
    let lan = try LAN(hosts: 2)
    let program =
      URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().deletingLastPathComponent().path
      + "/nearby-hello"
    let alice = try lan[1].start([program, "alice"], options: .init(terminalColumns: 80))
    let bob = try lan[2].start([program, "bob"], options: .init(terminalColumns: 80))
    try await alice.waitForText("bob waves")
    try await bob.waitForText("alice waves")
  }

  private func record(_ id: PeerID, _ service: ServiceType, _ port: UInt16, run: UInt64) throws
    -> ServiceRecord
  {
    let text = try Advertisement(id: id.bytes, name: "claim", instance: run, info: [:]).text
    return ServiceRecord(instance: "claim", type: "_\(service)._tcp", port: port, text: text)
  }

  private func claim(toBe id: PeerID, service: ServiceType, port: UInt16) throws -> ServiceDiscovery {
    let discovery = try ServiceDiscovery(interfaces: ["lo"])
    _ = try discovery.publish(record(id, service, port, run: 1))
    return discovery
  }
}
