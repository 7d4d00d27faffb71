import FerryTestSupport
import Foundation
import Nearby
import Testing

@Suite struct LifecycleTests {
  @Test func messagesCrossCutConnectionsInOrderAndExactlyOnce() async throws {
    try await withNodes(configurations("alice", "bob")) { nodes in
      let sessions = nodes.map { $0.makeSession() }
      let cable = try Forwarder(to: try nodes[1].listen())
      defer { cable.stop() }
      try await sessions[0].add(nodes[1], into: sessions[1], at: cable.address)
      let stream = try await sessions[0].openStream(named: "doomed", to: nodes[1].peer)
      try await withThrowingTaskGroup(of: Void.self) { group in
        for session in sessions {
          group.addTask {
            for number in 0..<600 { try await session.send(randomData(9000, seed: UInt64(number))) }
          }
          group.addTask {
            for number in 0..<600 {
              #expect(await session.messages.next()?.data == randomData(9000, seed: UInt64(number)))
              if number % 50 == 10 { cable.cut() }
            }
          }
        }
        try await group.waitForAll()
      }
      #expect(try await failure { try await stream.read() }.code == .connectionLost)
    }
  }

  @Test(arguments: [0, 1])
  func aSuspendedNodeComesBackWithItsSession(sleeper: Int) async throws {
    // Alone on its host, so that no other test takes the port meanwhile.
    try await inOwnProcess(variant: "\(sleeper)") { _, _ in
      try await withPair { pair in
        let node = [pair.alice, pair.bob][sleeper]
        for session in [pair.near, pair.far] { try await session.reach(.connected) }
        await node.suspend()
        for session in [pair.near, pair.far] {
          #expect(await session.events.next()?.state == .connecting && session.connectedPeers.isEmpty)
          try await session.send("kept")
        }
        #expect(
          try await failure { try await node.makeSession().invite(try pair.bob.ticket) }.code == .interrupted)
        try await node.resume()
        for session in [pair.near, pair.far] {
          #expect(await session.events.next()?.state == .connected)
          #expect(try await session.nextText() == "kept")
        }
      }
    }
  }

  @Test(arguments: [
    Session.Options(reconnects: false), Session.Options(reconnectionTimeout: .milliseconds(300)),
  ])
  func aLostMemberThatIsNotWaitedForLeaves(options: Session.Options) async throws {
    try await withPair(options: options) { pair in
      await pair.bob.suspend()
      let reason = try await pair.near.nextDeparture()
      #expect(reason.code == .connectionLost)
    }
  }

  @Test func aPeerThatClosedItsSessionMeanwhileIsNotWaitedFor() async throws {
    try await withPair { pair in
      await pair.alice.suspend()
      try await pair.far.reach(.connected)
      try await pair.far.reach(.connecting)
      pair.far.close()
      try await pair.alice.resume()
      #expect(try await pair.near.nextDeparture().message.contains("closed its session"))
    }
  }

  @Test func heartbeatsKeepAQuietLinkAndFindADeadOneWhichThenComesBack() async throws {
    try await inOwnProcess { _, here in
      try await withPair { quiet in
        try await withPair { pair in
          for session in [pair.near, pair.far, quiet.near] { try await session.reach(.connected) }
          try await here.drop("tcp dport \(pair.bob.port!)")
          try await pair.near.send("through the outage")
          for session in [pair.near, pair.far] { try await session.reach(.connecting) }
          try await here.stopDropping()
          #expect(try await pair.far.nextText() == "through the outage")
          quiet.near.close()
          #expect(await quiet.near.events.next()?.state != .connecting)
        }
      }
    }
  }

  @Test func aSessionFollowsAPeerToItsNewAddress() async throws {
    try await inOwnProcess(hosts: 2, on: [1, 2]) { _, here in
      // Without link-local addresses, only discovery can lead to the new one.
      try await here.shell("sysctl -qw net.ipv6.conf.eth0.disable_ipv6=1")
      try await withMeeting(on: here) { node, session in
        if here.number == 1 {
          #expect(try await session.nextText() == "moved")
          #expect(session.address(of: session.connectedPeers[0])?.host == "10.77.0.9")
          return
        }
        let changes = node.networkChanges
        try await here.shell(
          "ip addr flush dev eth0; ip addr add 10.77.0.9/24 dev eth0; ip route replace 224.0.0.0/4 dev eth0")
        #expect(await changes.contains { _ in true })
        try await session.send("moved")
        #expect(try await session.nextDeparture().code == .notConnected)
      }
    }
  }

  @Test(arguments: [[], ["eth0"]])
  func aBareCableWithOnlyLinkLocalAddressesCarriesEverything(interfaces: [String]) async throws {
    try await inOwnProcess(hosts: 2, on: [1, 2], hasIPv4: false, variant: "\(interfaces)") { _, here in
      try await withMeeting(on: here, interfaces: interfaces) { node, session in
        guard here.number == 1 else {
          // A ticket has no zone, so its reader has to find the link.
          let ticket = try #require(await session.messages.next()).decode(Ticket.self)
          try await node.makeSession().invite(ticket, timeout: patience)
          try await session.send(Data([1]), delivery: .unreliable)
          _ = try await session.nextDeparture()
          return
        }
        #expect(session.address(of: session.connectedPeers[0])?.host == "fe80::2%eth0")
        try await session.send(encoding: try node.ticket)
        try await node.nextInvitation().accept(into: node.makeSession())
        #expect(await session.messages.next()?.delivery == .unreliable)
      }
    }
  }

  @Test func aNodeConfinedToLoopbackCannotBeReachedFromTheNetwork() async throws {
    try await inOwnProcess(hosts: 2) { lan, here in
      var both = try configurations("confined", "open")
      both[1].interfaces = []
      try await withNodes(both) { nodes in
        for (node, isReachable) in zip(nodes, [false, true]) {
          let outcome = try await lan[2].run([
            "bash", "-c", ": >/dev/tcp/\(here.address)/\(try node.listen())",
          ])
          #expect((outcome.status == 0) == isReachable)
        }
      }
    }
  }

  @Test func aNodeLeavesNoDescriptorBehind() async throws {
    try await inOwnProcess { _, _ in
      func use() async throws {
        try await withPair { pair in
          try await pair.bob.advertise()
          _ = try await pair.alice.browse().first { _ in true }
          try await pair.near.openStream(named: "unclaimed", to: pair.bob.peer).write(Data([1]))
          try await pair.near.send("unread")
          Task { try await pair.alice.makeSession().invite(try pair.bob.ticket) }
          _ = try await pair.bob.nextInvitation()
        }
      }
      // The runtime opens an epoll instance on first use, and a timer for each clock whenever it likes.
      func count() throws -> Int { try openDescriptors().count { !$0.contains("timerfd") } }
      try await Task.sleep(for: .milliseconds(1))
      let before = try count()
      for _ in 0..<2 { try await use() }
      try await waitUntil("\(before) descriptors") { try count() <= before }
    }
  }

  /// Runs `body` on each of two hosts once the first has found and invited the second.
  private func withMeeting(
    on host: LabHost, interfaces: [String] = [],
    _ body: @escaping @Sendable (Node, Session) async throws -> Void
  ) async throws {
    let configuration = Node.Configuration(
      service: try ServiceType("meet"), name: "host \(host.number)", identity: try .generate(),
      interfaces: interfaces)
    try await withNodes([configuration]) { nodes in
      let session = nodes[0].makeSession()
      if host.number == 1 {
        for try await case .found(let found) in nodes[0].browse().prefix(1) {
          try await session.invite(found, timeout: patience)
        }
        try await session.send("met")
      } else {
        try await nodes[0].advertise()
        try await nodes[0].nextInvitation().accept(into: session)
        #expect(try await session.nextText() == "met")
      }
      try await body(nodes[0], session)
    }
  }
}
