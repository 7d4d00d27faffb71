import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import Testing

@Suite struct MessageTests {
  @Test func reliableMessagesOfEverySizeArriveInOrder() async throws {
    try await withPair { pair in
      let sizes = [0, 1, 4095, 16384, 16385, 300_000, 1 << 20, 1 << 20, 7, 1 << 20]
      async let sending: Void = { for size in sizes { try await pair.near.send(randomData(size)) } }()
      for size in sizes {
        let message = try #require(await pair.far.messages.next())
        #expect(
          message.data == randomData(size) && message.sender == pair.alice.peer
            && message.delivery == .reliable)
      }
      try await sending
    }
  }

  @Test func aMessageGoesToOneSomeOrAll() async throws {
    try await withNodes(configurations("host", "twin", "twin", "other")) { nodes in
      let sessions = nodes.map { $0.makeSession() }
      for index in 1...3 { try await sessions[0].add(nodes[index], into: sessions[index]) }
      try await sessions[0].send("one", to: [nodes[1].peer])
      try await sessions[0].send("some", to: [nodes[1].peer, nodes[2].peer, nodes[2].peer])
      try await sessions[0].send("all")
      for (index, expected) in [1: ["one", "some", "all"], 2: ["some", "all"], 3: ["all"]] {
        for text in expected { #expect(try await sessions[index].nextText() == text) }
      }
    }
  }

  @Test func aSenderWaitsForAReceiverThatDoesNotRead() async throws {
    try await withPair { pair in
      let sent = Locked(0)
      async let sending: Void = {
        for _ in 0..<100 {
          try await pair.near.send(Data(count: 64 << 10))
          sent.withLock { $0 += 1 }
        }
      }()
      #expect(try await stalledCount(sent, atLeast: 31) == 31)
      for _ in 0..<100 { _ = try #require(await pair.far.messages.next()) }
      try await sending
    }
  }

  @Test func codableValuesMakeTheTrip() async throws {
    struct Move: Codable, Equatable {
      let piece: String
      let by: PeerID
    }
    try await withPair { pair in
      let move = Move(piece: "rook", by: pair.alice.peer.id)
      try await pair.near.send(encoding: move)
      let message = try #require(await pair.far.messages.next())
      #expect(try message.decode(Move.self) == move)
      #expect(try await failure { try message.decode([Int].self) }.code == .protocolViolation)
    }
  }

  @Test(arguments: [0, Delivery.unreliable.sizeLimit])
  func unreliableMessagesPassBothWaysEvenIfTheInviterDoesNotListen(size: Int) async throws {
    try await withPair(options: .init(introducesMembers: false)) { pair in
      #expect(pair.alice.port == nil)
      for (from, to) in [(pair.far, pair.near), (pair.near, pair.far)] {
        try await from.send(randomData(size), delivery: .unreliable)
        let message = try #require(await to.messages.next())
        #expect(message.data == randomData(size) && message.delivery == .unreliable)
      }
    }
  }

  @Test(arguments: [Delivery.reliable, .unreliable])
  func oversizedMessagesAndStrangersAreErrors(delivery: Delivery) async throws {
    try await withPair { pair in
      let tooLarge = Data(count: delivery.sizeLimit + 1)
      let error = try await failure { try await pair.near.send(tooLarge, delivery: delivery) }
      #expect(error.code == .limitExceeded)
      #expect(
        try await failure { try await pair.near.send(Data(), to: [pair.alice.peer], delivery: delivery) }.code
          == .notConnected)
    }
  }

  @Test func underLossDatagramsAreLostButNeverRepeatedOrAlteredAndReliableMessagesAllArrive() async throws {
    try await inOwnProcess { _, here in
      try await here.drop("meta l4proto udp numgen random mod 100 < 20")
      // Every datagram is also sent twice.
      try await here.shell(
        "nft 'table ip twice { chain out { type filter hook output priority 0; meta l4proto udp meta mark 0 meta mark set 1 dup to 127.0.0.1 device lo; }; }'"
      )
      try await withPair { pair in
        let count = 400
        @Sendable func payload(_ number: Int) -> Data {
          Data("\(number) ".utf8) + randomData(500, seed: UInt64(number))
        }
        for number in 0..<count {
          try await pair.near.send(payload(number), delivery: .unreliable)
          try await pair.near.send(payload(number))
        }
        var numbers: [Delivery: [Int]] = [:]
        while numbers[.reliable, default: []].count < count || numbers[.unreliable] == nil {
          let message = try #require(await pair.far.messages.next())
          let number = try #require(Int(String(decoding: message.data.prefix { $0 != 32 }, as: UTF8.self)))
          #expect(message.data == payload(number))
          numbers[message.delivery, default: []].append(number)
        }
        let datagrams = try #require(numbers[.unreliable])
        #expect(numbers[.reliable] == Array(0..<count))
        #expect(Set(datagrams).count == datagrams.count && datagrams.count < count)
      }
    }
  }
}
