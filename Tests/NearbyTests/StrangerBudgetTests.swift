import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import Testing

/// The host gives each visitor a session of its own, as Ferry does. Only "friend" is no stranger.
private func withVisitors(
  _ names: [String],
  _ body: @escaping @Sendable (_ host: Peer, [(near: Session, far: Session)]) async throws -> Void
) async throws {
  var all = try configurations(["host"] + names)
  let friend = all.first { $0.name == "friend" }?.identity.id
  all[0].isStranger = { $0 != friend }
  try await withNodes(all) { nodes in
    var visits: [(near: Session, far: Session)] = []
    for node in nodes.dropFirst() {
      let options = Session.Options(reconnects: false, introducesMembers: false)
      let near = node.makeSession(options)
      let far = nodes[0].makeSession(options)
      try await near.add(nodes[0], into: far)
      visits.append((near, far))
    }
    try await body(nodes[0].peer, visits)
  }
}

extension Session {
  /// Each counts for 320 KiB until it is taken.
  fileprivate func openStreams(_ count: Int, to peer: Peer) async throws -> [ByteStream] {
    var streams: [ByteStream] = []
    for _ in 0..<count { streams.append(try await openStream(named: "s", to: peer)) }
    return streams
  }

  /// Returns once everything sent before has arrived.
  fileprivate func catchUp(with other: Session) async throws {
    try await other.send("mark")
    #expect(try await nextText() == "mark")
  }
}

@Suite struct StrangerBudgetTests {
  @Test func theStrangerThatHoldsMostIsSentAwayAndNobodyElse() async throws {
    try await withVisitors(["friend", "hoarder", "modest"]) { host, visits in
      var streams: [ByteStream] = []
      for (visit, count) in zip(visits, [128, 120, 100]) {
        streams += try await visit.near.openStreams(count, to: host)
        try await visit.far.catchUp(with: visit.near)
      }
      #expect(try await visits[1].near.nextDeparture().code == .limitExceeded)
      #expect(visits.map(\.far.connectedPeers.count) == [1, 0, 1])
      for _ in 0..<100 { _ = try await visits[2].far.nextStream() }
      withExtendedLifetime(streams) {}
    }
  }

  @Test func theCommandHoldsUnpairedDevicesToTheBudget() async throws {
    let home = try Scratch()
    let (ferry, port) = try await startReceiver(in: home)
    var visitors = try configurations("hoarder", "modest")
    for index in visitors.indices { visitors[index].service = try ServiceType("ferry") }
    try await withNodes(visitors) { nodes in
      let sessions = nodes.map { $0.makeSession() }
      var streams: [ByteStream] = []
      for (session, count) in zip(sessions, [128, 100]) {
        let host = try await session.invite(
          addresses: [Address(host: "127.0.0.1", port: port)], expecting: nil)
        streams += try await session.openStreams(count, to: host)
      }
      #expect(try await sessions[0].nextDeparture().code == .limitExceeded)
      withExtendedLifetime(streams) {}
    }
    try await ferry.kill()
  }

  @Test func unreadMessagesCountToo() async throws {
    try await withVisitors(["hoarder", "opener", "talker"]) { host, visits in
      var streams: [ByteStream] = []
      for (visit, count) in zip(visits, [104, 100]) {
        streams += try await visit.near.openStreams(count, to: host)
        try await visit.far.catchUp(with: visit.near)
      }
      #expect(visits[0].far.connectedPeers.count == 1)
      try await visits[2].near.send(Data(count: 1 << 20))
      #expect(try await visits[0].near.nextDeparture().code == .limitExceeded)
      #expect(await visits[2].far.messages.next()?.data.count == 1 << 20)
      withExtendedLifetime(streams) {}
    }
  }

  @Test func whatIsTakenOrClosedNoLongerCounts() async throws {
    try await withVisitors(["closed", "taken", "last"]) { host, visits in
      var streams = try await visits[0].near.openStreams(128, to: host)
      try await visits[0].far.catchUp(with: visits[0].near)
      visits[0].far.close()
      streams += try await visits[1].near.openStreams(128, to: host)
      for _ in 0..<128 { streams.append(try await visits[1].far.nextStream()) }
      streams += try await visits[2].near.openStreams(128, to: host)
      for _ in 0..<30 {
        try await visits[2].near.send(Data(count: 1 << 20))
        #expect(await visits[2].far.messages.next() != nil)
      }
      #expect(visits.map(\.far.connectedPeers.count) == [0, 1, 1])
      withExtendedLifetime(streams) {}
    }
  }
}
