import FerryTestSupport
import Foundation
import Nearby
import Testing

@Suite struct InvitationTests {
  @Test func anInvitationCarriesItsContextAndCanBeAcceptedLater() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      let near = nodes[0].makeSession()
      let far = nodes[1].makeSession()
      let context = randomData(60 << 10)
      async let invited = near.invite(try nodes[1].ticket, context: context, timeout: patience)
      let invitation = try await nodes[1].nextInvitation()
      #expect(invitation.peer == nodes[0].peer && invitation.context == context)
      #expect(await near.events.next()?.state == .connecting)
      #expect(invitation.isPending && near.connectedPeers.isEmpty)

      #expect(invitation.accept(into: far))
      #expect(try await invited == nodes[1].peer)
      #expect(await near.events.next()?.state == .connected)
      #expect(await [far.events.next()?.state, far.events.next()?.state] == [.connecting, .connected])
      #expect(near.connectedPeers == [nodes[1].peer] && far.connectedPeers == [nodes[0].peer])
      #expect(!invitation.isPending && !invitation.accept(into: far))
      #expect(near.address(of: nodes[1].peer)?.port == nodes[1].port)
      #expect(far.address(of: nodes[0].peer)?.port == nodes[0].port)
    }
  }

  @Test func decliningGivesTheInviterThePrintableReason() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      let session = nodes[0].makeSession()
      async let error = failure { try await session.invite(try nodes[1].ticket, timeout: patience) }
      try await nodes[1].nextInvitation().decline(
        reason: "not\u{1B}[2J now" + String(repeating: "é", count: 900))
      #expect(try await error.code == .declined)
      #expect(try await error.message.hasPrefix("bob declined: not\\x1b[2J now"))
      #expect(try await session.nextDeparture().code == .declined)
    }
  }

  @Test func aBlockedPeerIsRefusedWithoutAskingUntilItIsUnblocked() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      let session = nodes[0].makeSession()
      async let first = failure { try await session.invite(try nodes[1].ticket, timeout: patience) }
      try await nodes[1].nextInvitation().block()
      #expect(try await first.code == .declined)
      #expect(try await failure { try await session.invite(try nodes[1].ticket) }.code == .untrusted)
      nodes[1].unblock(nodes[0].peer.id)
      try await session.add(nodes[1], into: nodes[1].makeSession())
    }
  }

  @Test func blockingAPeerWithdrawsOurOwnInvitationToIt() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      let session = nodes[0].makeSession()
      async let invited = failure { try await session.invite(try nodes[1].ticket, timeout: patience) }
      let invitation = try await nodes[1].nextInvitation()
      nodes[0].block(nodes[1].peer.id)
      invitation.accept(into: nodes[1].makeSession())
      #expect(try await invited.code == .untrusted)
      #expect(session.connectedPeers == [])
    }
  }

  @Test func anUnansweredInvitationTimesOutAndIsWithdrawn() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      async let error = failure {
        try await nodes[0].makeSession().invite(try nodes[1].ticket, timeout: .seconds(8))
      }
      let invitation = try await nodes[1].nextInvitation()
      #expect(try await error.code == .timedOut)
      await invitation.waitUntilSettled()
      #expect(!invitation.accept(into: nodes[1].makeSession()))
    }
  }

  @Test func cancellingTheTaskWithdrawsTheInvitation() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      let inviting = Task { try await nodes[0].makeSession().invite(try nodes[1].ticket, timeout: patience) }
      let invitation = try await nodes[1].nextInvitation()
      inviting.cancel()
      await #expect(throws: CancellationError.self) { try await inviting.value }
      await invitation.waitUntilSettled()
      #expect(!invitation.isPending)
    }
  }

  /// Whoever accepts first, and even if only one does.
  @Test(arguments: [[0, 1], [1, 0], [0], [1]])
  func crossedInvitationsEndWithOneConnection(acceptors: [Int]) async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      for _ in 0..<5 {
        let sessions = nodes.map { $0.makeSession() }
        async let first = sessions[0].invite(try nodes[1].ticket, timeout: patience)
        async let second = sessions[1].invite(try nodes[0].ticket, timeout: patience)
        let invitations = [try await nodes[0].nextInvitation(), try await nodes[1].nextInvitation()]
        for index in acceptors { invitations[index].accept(into: sessions[index]) }
        #expect(try await [first, second] == [nodes[1].peer, nodes[0].peer])

        let stream = try await sessions[0].openStream(named: "survives", to: nodes[1].peer)
        for invitation in invitations { await invitation.waitUntilSettled() }
        try await stream.write(Data([1]))
        #expect(try await sessions[1].nextStream().read() == Data([1]))
        for session in sessions { #expect(session.connectedPeers.count == 1) }
        try await waitUntil("one connection") {
          let filter = "( sport = :\(nodes[0].port!) or sport = :\(nodes[1].port!) )"
          return try await TestProcess(["ss", "-Htn", "state", "established", filter]).finish().output.split(
            separator: "\n"
          ).count == 1
        }
        for session in sessions { session.close() }
        for session in sessions {
          let states = await session.events.reduce(into: []) { $0.append($1.state) }
          #expect(states.count == 3 && states[..<2] == [.connecting, .connected])
        }
      }
    }
  }

  @Test func invitingAMemberAgainReturnsIt() async throws {
    try await withPair { pair in
      let ticket = try pair.bob.ticket
      #expect(try await pair.near.invite(ticket, timeout: patience) == pair.bob.peer)
      #expect(try await pair.far.invite(try pair.alice.ticket, timeout: patience) == pair.alice.peer)
      #expect(pair.near.connectedPeers.count == 1)
    }
  }

  @Test func everyAddressIsTriedAndAWrongKeyIsToldNothing() async throws {
    try await withNodes(configurations("alice", "bob", "bob")) { nodes in
      let session = nodes[0].makeSession()
      let bob = nodes[1]
      let impostor = nodes[2]
      let error = try await failure {
        try await session.invite(addresses: [try impostor.loopback], expecting: bob.peer.id)
      }
      #expect(error.code == .untrusted)

      let silent = try RawListener()
      let addresses = [
        Address(host: "127.0.0.1", port: 1), silent.address, try impostor.loopback,
        Address(host: "localhost", port: try bob.listen()),
      ]
      async let invited = session.invite(addresses: addresses, expecting: bob.peer.id, timeout: patience)
      try await bob.nextInvitation().accept(into: bob.makeSession())
      #expect(try await invited == bob.peer)

      // Had the impostor been asked before, that invitation would come first.
      async let _ = nodes[0].makeSession().invite(try impostor.ticket, context: Data([7]))
      #expect(try await impostor.nextInvitation().context == Data([7]))
      withExtendedLifetime(silent) {}
    }
  }

  @Test func hopelessInvitationsSayWhy() async throws {
    try await withNodes(configurations("alice") + configurations("stranger")) { nodes in
      let session = nodes[0].makeSession()
      func error(_ addresses: Address..., context: Data = Data()) async throws -> NearbyError {
        try await failure { try await session.invite(addresses: addresses, expecting: nil, context: context) }
      }
      let refused = try await error(Address(host: "127.0.0.1", port: 1))
      #expect(refused.code == .unreachable && refused.message.contains("connection refused"))
      #expect(try await error().code == .unreachable)
      #expect(try await error(Address(host: "10.77.0.1", port: 1)).message.contains("no permitted interface"))
      #expect(try await error(try nodes[1].loopback).message.contains("another service"))
      #expect(try await error(try nodes[0].loopback).message.contains("itself"))
      #expect(try await error(try nodes[1].loopback, context: Data(count: 61 << 10)).code == .limitExceeded)
      session.close()
      #expect(try await error(try nodes[1].loopback).code == .closed)
    }
  }

  @Test func aTakenPortAndAnUnknownInterfaceAreReported() async throws {
    var all = try configurations("alice", "bob", "carol")
    all[2].interfaces = ["nowhere0"]
    try await withNodes(all) { nodes in
      #expect(nodes[0].port == nil)
      let port = try nodes[0].listen()
      #expect(try await failure { try nodes[1].listen(port: port) }.code == .portInUse)
      #expect(try await failure { try await nodes[2].advertise() }.message.contains("nowhere0"))
    }
  }
}
