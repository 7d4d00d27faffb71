import FerryTestSupport
import Foundation
import NearbyPlatform
import NearbyWire
import Testing

@testable import Nearby

@Suite struct KeyUpdateTests {
  /// The other end is the command itself, so that FERRY_BINARY can make it an earlier release.
  @Test func bothEndsReplaceTheirTLSKeysAndGoOnTalking() async throws {
    let home = try Scratch()
    let (ferry, port) = try await startReceiver(in: home)
    func traffic(recordsPerKey: Int) async throws -> [Int] {
      let forwarder = try Forwarder(to: port)
      defer { forwarder.stop() }
      let peer = try await RawPeer(port: forwarder.address.port, service: ServiceType("ferry"))
      peer.stream.recordsPerKey = recordsPerKey
      for _ in 1...20 { try await peer.send(SessionFrame.ping.encoded) }
      try await peer.send(SessionFrame.confirm.encoded)
      #expect(try await peer.goodbye()?.reason == .protocolViolation)
      return forwarder.keyUpdates
    }
    #expect(try await traffic(recordsPerKey: .max) == [0, 0])
    let updates = try await traffic(recordsPerKey: 5)
    #expect(updates[0] == 4 && updates[1] >= 1, "\(updates)")
    try await ferry.kill()
  }

  @Test func noByteIsLostWhenUpdatesCrossRecordsThatAreHalfRead() async throws {
    let pair = try await TLSPair()
    let streams = pair.streams
    for (stream, count) in zip(streams, [3, 7]) { stream.recordsPerKey = count }
    var random = SeededGenerator(seed: 5)
    let data = random.bytes(1 << 20)
    let received = streams.map { _ in Buffer(capacity: data.count) }
    var sent = [0, 0]
    let deadline = ContinuousClock.now + patience
    while received.contains(where: { $0.count < data.count }), .now < deadline {
      let side = Int.random(in: 0...1, using: &random)
      let piece = data[sent[side]...].prefix(.random(in: 1...20_000, using: &random))
      try streams[side].write(Array(piece))
      sent[side] += piece.count
      try pair.exchange(side)
      _ = try streams[side].read(into: received[side])
    }
    #expect(received.map { $0.withBytes(Array.init) == data } == [true, true])
  }

  @Test func datagramsPassAcrossAChangeOfKeyAndTheOldKeyIsOver() async throws {
    try await withPair { pair in
      let limit = SessionLimits.datagramsPerKey
      pair.near.loop.locked { pair.near.core.memberships[0].datagrams?.sentCount = limit - 3 }
      for number in 1...5 {
        try await pair.near.send(Data("\(number)".utf8), delivery: .unreliable)
        #expect(try await pair.far.nextText() == "\(number)")
      }
      try pair.far.loop.locked {
        let link = pair.far.core.memberships[0]
        let path = try #require(link.datagrams)
        let connection = try #require(link.connection)
        let header = DatagramHeader(token: path.ownToken, counter: limit + 9)
        let opened = try ["EXPORTER-nearby-datagrams", "EXPORTER-nearby-datagrams-1"].map { label in
          let keys = try #require(connection.exportedSecret(label: label, count: 32))
          let sealed = try DatagramCipher(key: Array(keys[..<16]))
            .seal([7], header: header.encoded, counter: header.counter)
          return path.open(try #require(sealed), header: header, from: connection.route!.address)
        }
        #expect(opened == [nil, [7]])
      }
    }
  }
}
