import FerryTestSupport
import Foundation
import Nearby
import Testing

@Suite struct SessionTests {
  @Test func disconnectingOnePeerTellsBothSidesWhyAndKeepsTheOthers() async throws {
    try await withNodes(configurations("alice", "bob", "carol")) { nodes in
      let sessions = nodes.map { $0.makeSession(.init(introducesMembers: false)) }
      for index in 1...2 { try await sessions[0].add(nodes[index], into: sessions[index]) }
      try await sessions[0].send("last words")
      sessions[0].disconnect(nodes[1].peer)
      #expect(try await sessions[0].nextDeparture().code == .closed)
      #expect(try await sessions[1].nextDeparture().message == "alice left.")
      #expect(try await sessions[1].nextText() == "last words")
      #expect(sessions[0].connectedPeers == [nodes[2].peer] && sessions[2].connectedPeers == [nodes[0].peer])

      sessions[0].close()
      #expect(try await sessions[2].nextDeparture().code == .notConnected)
      #expect(await sessions[0].messages.next() == nil)
    }
  }

  @Test func severalSessionsBetweenTwoNodesAreIndependent() async throws {
    try await withPair { pair in
      let near = pair.alice.makeSession()
      let far = pair.bob.makeSession()
      try await far.add(pair.alice, into: near)
      try await pair.near.send("first")
      try await near.send("second")
      pair.near.close()
      try await near.send("third")
      #expect(
        try await [pair.far.nextText(), far.nextText(), far.nextText()] == ["first", "second", "third"])
    }
  }

  @Test func processesThatShareAKeyEachGetTheirOwnReplies() async throws {
    let all = try configurations("host", "device")
    try await withNodes(all + [all[1]]) { nodes in
      let sessions = nodes.map { $0.makeSession(.init(introducesMembers: false)) }
      for index in 1...2 { try await sessions[index].add(nodes[0], into: sessions[0]) }
      for index in 1...2 {
        try await sessions[index].send("from \(index)")
        let message = try #require(await sessions[0].messages.next())
        try await sessions[0].send(message.data, to: [message.sender])
      }
      #expect(try await [sessions[1].nextText(), sessions[2].nextText()] == ["from 1", "from 2"])
    }
  }

  @Test func thirtyTwoPeersFormAMeshAndHearEachOtherInOrder() async throws {
    try await inOwnProcess { _, _ in
      try await limitDescriptors(to: 4096)
      try await withNodes(configurations((0..<32).map { "peer \($0)" })) { nodes in
        let sessions = nodes.map { $0.makeSession() }
        for index in 1..<32 { try await sessions[0].add(nodes[index], into: sessions[index]) }
        try await waitUntil("a full mesh") { sessions.allSatisfy { $0.connectedPeers.count == 31 } }
        for number in 0..<10 { for session in sessions { try await session.send(encoding: number) } }
        for session in sessions {
          var heard: [Peer: [Int]] = [:]
          for await message in session.messages.prefix(310) {
            heard[message.sender, default: []].append(try message.decode())
          }
          #expect(heard.count == 31 && heard.values.allSatisfy { $0 == Array(0..<10) })
        }
      }
    }
  }

  @Test func theMeshIsCompleteWhenEveryoneInvitesEveryoneAtOnce() async throws {
    try await withNodes(configurations("a", "b", "c", "d", "e")) { nodes in
      let sessions = nodes.map { $0.makeSession() }
      try await withThrowingTaskGroup(of: Void.self) { group in
        for (node, session) in zip(nodes, sessions) {
          Task { for await invitation in node.invitations { invitation.accept(into: session) } }
          for other in nodes where other !== node {
            group.addTask { try await session.invite(try other.ticket, timeout: patience) }
          }
        }
        try await group.waitForAll()
      }
      try await waitUntil("a full mesh") { sessions.allSatisfy { $0.connectedPeers.count == 4 } }
      for session in sessions { try await session.send("hello") }
      for session in sessions {
        #expect(
          await session.messages.prefix(4).reduce(into: Set<Peer>()) { $0.insert($1.sender) }.count == 4)
        session.close()
      }
    }
  }

  @Test func aMemberOnAnUnencryptedLinkStaysOutOfTheMesh() async throws {
    var all = try configurations("host", "plain", "second", "third")
    for index in all.indices { all[index].encryption = index == 1 ? .none : .optional }
    try await withNodes(all) { nodes in
      let sessions = nodes.map { $0.makeSession() }
      for index in 1...3 { try await sessions[0].add(nodes[index], into: sessions[index]) }
      try await waitUntil("the later members to meet") { sessions[2].connectedPeers.contains(nodes[3].peer) }
      #expect(sessions[1].connectedPeers == [nodes[0].peer])
    }
  }

  @Test func eachMemberAppliesItsOwnTrustToThoseIntroduced() async throws {
    var all = try configurations("host", "careful", "stranger", "friend")
    let welcome = [all[0].identity.id, all[3].identity.id]
    let (refusals, refuse) = AsyncStream<PeerID>.makeStream()
    all[1].trust = .custom {
      if !welcome.contains($0.id) { refuse.yield($0.id) }
      return welcome.contains($0.id)
    }
    try await withNodes(all) { nodes in
      let sessions = nodes.map { $0.makeSession() }
      for index in 1...3 { try await sessions[0].add(nodes[index], into: sessions[index]) }
      #expect(await refusals.first { _ in true } == nodes[2].peer.id)
      try await waitUntil("the trusting part of the mesh") {
        sessions.map(\.connectedPeers.count) == [3, 2, 2, 3]
      }
      #expect(Set(sessions[1].connectedPeers.map(\.id)) == Set(welcome))
    }
  }
}
