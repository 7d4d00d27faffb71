import Nearby
import NearbyPlatform
import Testing

@testable import FerryWormhole

@Suite struct HintTests {
  private func hint(_ host: String, port: String = "4001") -> String {
    #"{"type":"direct-tcp-v1","hostname":"\#(host)","port":\#(port)}"#
  }

  private func read(_ hints: [String]) throws -> TransitHints {
    let message = #"{"transit":{"hints-v1":[\#(hints.joined(separator: ","))]}}"#
    return try #require(try ClientMessage(Array(message.utf8)).transit)
  }

  @Test(arguments: [
    "127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::", "169.254.1.1", "fe80::1",
    "224.0.0.1",
    "255.255.255.255", "ff02::1", "localhost", "wormhole=code",
  ])
  func aHintToThisMachineOrItsLinkIsDropped(host: String) throws {
    #expect(try read([hint(host), hint("192.0.2.1")]).direct.map(\.host) == ["192.0.2.1"])
  }

  @Test func unknownAndMalformedHintsAreSkipped() throws {
    let relay = #"{"type":"relay-v1","hints":[{"type":"websocket-v1","url":"x"},\#(hint("relay.example"))]}"#
    let hints = try read([
      "7", #"{"type":"tor-tcp-v1"}"#, hint("192.0.2.1", port: "70000"), hint("192.0.2.1", port: "0"), relay,
      hint("2001:db8::1"),
    ])
    #expect(hints.direct.map(\.host) == ["2001:db8::1"])
    #expect(hints.relays.map(\.description) == ["relay.example:4001"])
  }

  @Test func onlyAFewHintsAreKept() throws {
    let many = (1...100).map { hint("192.0.2.\($0)") }
    let hints = try read(many + many.map { #"{"type":"relay-v1","hints":[\#($0)]}"# })
    #expect(hints.direct.count == WormholeLimits.directHints)
    #expect(hints.relays.count == WormholeLimits.relayHints)
  }

  @Test func aRecordThatIsChangedRepeatedOrTooLongIsRefused() async throws {
    let key = [UInt8](repeating: 7, count: 32)
    let (near, far) = try Socket.pair()
    var sender = try RecordStream(on: near, key: key, as: .sender)
    try await sender.send(Buffer(copying: "hello".utf8))
    let captured = Buffer(capacity: 4 + 24 + 16 + 5)
    #expect(try await far.fill(captured))
    let record = captured.withBytes { Array($0) }

    func lastRecord(of bytes: [UInt8], count: Int = 1) async throws -> [UInt8]? {
      let (input, output) = try Socket.pair()
      try await input.write(Buffer(copying: bytes))
      defer { withExtendedLifetime(input) {} }
      var receiver = try RecordStream(on: output, key: key, as: .receiver)
      for _ in 1..<count { _ = try await receiver.receive() }
      return (try? await receiver.receive())?.withBytes { Array($0) }
    }
    #expect(try await lastRecord(of: record) == Array("hello".utf8))
    #expect(try await lastRecord(of: record + record, count: 2) == nil)
    #expect(try await lastRecord(of: record.dropLast() + [record[record.count - 1] ^ 1]) == nil)
    #expect(try await lastRecord(of: [0xFF, 0xFF, 0xFF, 0xFF]) == nil)
  }
}
