import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

private func frame(type: UInt8, length: Int, channel: UInt8 = 0, _ payload: [UInt8] = []) -> [UInt8] {
  [type, UInt8(length >> 16), UInt8(length >> 8 & 255), UInt8(length & 255), 0, 0, 0, channel] + payload
}

private func record(_ size: Int, channel: UInt8) -> [UInt8] {
  frame(
    type: FrameHeader.Kind.record.rawValue, length: size, channel: channel, [UInt8](repeating: 0, count: size)
  )
}

private func encoded(_ frames: SessionFrame...) -> [UInt8] { frames.flatMap(\.encoded) }

private let beforeJoining: [String: [UInt8]] = [
  "an unknown type": frame(type: 99, length: 0),
  "an endless frame": frame(type: 1, length: 0xFF_FFFF),
  "a short hello": frame(type: 1, length: 2, [1, 1]),
  "a newer version": frame(type: 1, length: 2, [2, 2]),
  "a message from a stranger": encoded(.message([1])),
  "a record from a stranger": record(10, channel: 1),
  "plain text without agreement": encoded(.plain),
]

private let afterJoining: [String: [UInt8]] = [
  "a record for no channel": record(1, channel: 1),
  "an empty record": encoded(.open(1, .resource)) + record(0, channel: 1),
  "records beyond the credit": encoded(.open(1, .resource)) + record(200_000, channel: 1)
    + record(200_000, channel: 1),
  "a channel of the wrong side": encoded(.open(2, .resource)),
  "too many channels": (0...128).flatMap { encoded(.open($0 * 2 + 1, .resource)) },
  "messages beyond the window": Array(repeatElement(encoded(.message([])), count: 17_000).joined()),
  "an impossible acknowledgement": encoded(.acknowledge(.max)),
  "a reveal without a commitment": encoded(.reveal([UInt8](repeating: 0, count: 32))),
  "plain text without agreement": encoded(.plain),
]

@Suite struct BadInputTests {
  @Test(arguments: beforeJoining.keys.sorted())
  func aStrangersMalformedFrameIsRefusedAndOthersStillGetIn(name: String) async throws {
    let both = try configurations("alice", "bob")
    try await withNodes(both) { nodes in
      let raw = try await RawPeer(to: nodes[1], service: both[1].service)
      try await raw.send(beforeJoining[name]!)
      #expect(try await raw.goodbye()?.reason == .protocolViolation)
      try await nodes[0].makeSession().add(nodes[1], into: nodes[1].makeSession())
    }
  }

  @Test(arguments: afterJoining.keys.sorted())
  func aMembersMalformedFrameEndsOnlyItsOwnMembership(name: String) async throws {
    let both = try configurations("alice", "bob")
    try await withPair(both) { pair in
      let raw = try await RawPeer(to: pair.bob, service: both[1].service)
      try await raw.invite()
      try await pair.bob.nextInvitation().accept(into: pair.far)
      try await raw.send(afterJoining[name]!)
      #expect(try await pair.far.nextDeparture().code == .protocolViolation)
      #expect(pair.far.connectedPeers == [pair.alice.peer])
    }
  }

  @Test func extensionsFromALaterVersionAreSkipped() async throws {
    let all = try configurations("bob")
    try await withNodes(all) { nodes in
      let raw = try await RawPeer(to: nodes[0], service: all[0].service)
      let session = nodes[0].makeSession()
      try await raw.invite()
      try await nodes[0].nextInvitation().accept(into: session)
      try await raw.send(
        frame(type: 0x80, length: 3, [1, 2, 3]) + encoded(.open(1, .unknown(9)), .message(Array("on".utf8))))
      #expect(try await session.nextText() == "on")
    }
  }

  @Test func bytesThatAreNotTLSAndSilenceBothEndInAHangUp() async throws {
    try await withNodes(configurations("bob")) { nodes in
      let sockets = try (0..<2).map { _ in try connectRaw(to: try nodes[0].listen()) }
      try await waitUntil("room to send") {
        try sockets[0].send(Buffer(copying: Array("GET / HTTP/1.1\r\n\r\n".utf8)), from: 0) > 0
      }
      for socket in sockets { try await waitUntil("a hang-up") { socket.isHungUp } }
    }
  }

  @Test func oneKeyCannotTakeEveryPlace() async throws {
    try await inOwnProcess { _, _ in
      try await withNodes(configurations("greedy", "bob", "carol")) { nodes in
        var held: [Invitation] = []
        for _ in 0..<128 {
          Task {
            try await nodes[0].makeSession().invite(
              addresses: [try nodes[1].loopback], expecting: nil, timeout: patience)
          }
          held.append(try await nodes[1].nextInvitation())
        }
        #expect(
          try await failure { try await nodes[0].makeSession().invite(try nodes[1].ticket) }.code
            == .limitExceeded)
        try await nodes[2].makeSession().add(nodes[1], into: nodes[1].makeSession())
        #expect(held.allSatisfy { $0.isPending })
      }
    }
  }

  /// With 100 descriptors the node also runs out of them. The idle connections and the real peer are on another host.
  @Test(arguments: [1024, 100])
  func aRealPeerGetsThroughAThousandIdleConnections(descriptors: Int) async throws {
    try await inOwnProcess(hosts: 2, on: [1, 2], variant: "\(descriptors)") { lan, here in
      try await limitDescriptors(to: here.number == 1 ? descriptors : 4096)
      let configuration = Node.Configuration(
        service: try ServiceType("idle"), name: "host", identity: try .generate())
      try await withNodes([configuration]) { nodes in
        let session = nodes[0].makeSession(.init(reconnects: false, introducesMembers: false))
        guard here.number == 2 else {

          func socketCount() throws -> Int { try openDescriptors().count { $0.hasPrefix("socket:") } }
          let before = try socketCount()
          try nodes[0].listen(port: 4000)
          try await nodes[0].nextInvitation().accept(into: session)
          #expect(try await session.nextText() == "through")
          try await waitUntil("only the two listening sockets") {
            try socketCount() <= before + 2
          }
          return
        }
        try await lan[1].waitUntilListening(on: 4000)
        let target = try #require(SocketAddress(numeric: lan[1].address, port: 4000))
        let idle = try (0..<1000).map { _ in try Socket.connecting(to: target, device: nil) }
        try await session.invite(
          addresses: [Address(host: lan[1].address, port: 4000)], expecting: nil, timeout: patience)
        try await session.send("through")
        #expect(!idle[999].isHungUp && idle[0].isHungUp)
      }
    }
  }

  @Test func writingToAVanishedPeerRaisesNoSignal() async throws {
    try await inOwnProcess { _, _ in
      signal(SIGPIPE, SIG_DFL)
      let listener = try RawListener()
      let socket = try connectRaw(to: listener.address.port)
      try await waitUntil("the connection") { try listener.socket.accept() != nil }
      try await waitUntil("a broken pipe") {
        do throws(SystemError) {
          _ = try socket.send(Buffer(copying: [1]), from: 0)
          return false
        } catch {
          return error.code == EPIPE
        }
      }
    }
  }
}
