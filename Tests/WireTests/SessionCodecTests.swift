import FerryTestSupport
import Foundation
import NearbyWire
import Testing

extension SeededGenerator {
  fileprivate mutating func upTo(_ limit: Int) -> Int {
    [0, limit, .random(in: 0...limit, using: &self)].randomElement(using: &self)!
  }

  fileprivate mutating func label(atMost limit: Int) -> String {
    String((0..<max(1, upTo(limit / 3))).map { _ in "aZ9 =é€\u{1B}".randomElement(using: &self)! })
  }

  fileprivate mutating func endpoints() -> [Endpoint] {
    (0..<upTo(16)).map { _ in Endpoint(ip: bytes(next() % 2 == 0 ? 4 : 16), port: UInt16(upTo(65535))) }
  }

  fileprivate mutating func sessionFrame(_ kind: FrameHeader.Kind) -> SessionFrame {
    let channel = UInt32(upTo(Int(UInt32.max)))
    let flag = next() % 2 == 0
    switch kind {
    case .hello:
      var hello = Hello(
        service: label(atMost: 15), name: label(atMost: 63), instance: next(),
        encryption: Hello.Encryption.allCases[upTo(2)],
        listeningPort: UInt16(upTo(65535)), datagramPort: UInt16(upTo(65535)), datagramToken: next())
      hello.capabilities = (0..<upTo(4)).map { _ in label(atMost: 63) }
      return .hello(hello)
    case .request:
      let purposes: [MembershipRequest.Purpose] = [
        .invite(context: bytes(upTo(300))), .join(key: next()), .resume(attempt: next(), received: next()),
      ]
      return .request(
        MembershipRequest(membership: next(), session: next(), reconnects: flag, purpose: purposes[upTo(2)]))
    case .accept:
      return .accept(
        MembershipAcceptance(
          session: next(), reconnects: flag, isTentative: next() % 2 == 0, supersedes: next(),
          received: next(), encryption: [nil, .required, .optional, .some(.none)][upTo(3)]))
    case .confirm: return .confirm
    case .goodbye:
      return .goodbye(Goodbye(Goodbye.Reason.allCases.randomElement(using: &self)!, label(atMost: 1200)))
    case .ping: return .ping
    case .plain: return .plain
    case .joinDetails: return .joinDetails(JoinDetails(joinKey: next(), endpoints: endpoints()))
    case .introduce:
      return .introduce(
        Introduction(
          id: bytes(32), session: next(), joinDetails: JoinDetails(joinKey: next(), endpoints: endpoints())))
    case .commit: return .commit(bytes(32))
    case .reveal: return .reveal(bytes(32))
    case .message, .record: return .message(bytes(upTo(500)))
    case .acknowledge: return .acknowledge(next() >> upTo(64))
    case .open: return .open(channel, [.stream(name: label(atMost: 255)), .resource, .unknown(7)][upTo(2)])
    case .credit: return .credit(channel, upTo(Int(Int32.max)))
    case .finish: return .finish(channel)
    case .close: return .close(channel)
    }
  }
}

func decodeSessionFrame(_ bytes: [UInt8]) throws -> SessionFrame? {
  try ByteReader.reading(bytes) { reader in
    let header = try FrameHeader(from: &reader, isMember: true)
    var payload = ByteReader(try reader.view(header.length))
    return try SessionFrame(header, from: &payload)
  }
}

@Suite struct SessionCodecTests {
  @Test(arguments: FrameHeader.Kind.allCases)
  func everyFrameSurvivesARoundTripAndDamageNeverTraps(kind: FrameHeader.Kind) throws {
    var random = SeededGenerator(seed: UInt64(kind.rawValue))
    for _ in 0..<150 {
      let frame = random.sessionFrame(kind)
      var bytes = frame.encoded
      #expect(try decodeSessionFrame(bytes) == frame)
      #expect(throws: WireError.self) {
        try decodeSessionFrame(Array(bytes[..<random.upTo(bytes.count - 1)]))
      }

      for _ in 0..<3 { bytes[random.upTo(bytes.count - 1)] = UInt8(random.upTo(255)) }
      guard let damaged = try? decodeSessionFrame(bytes) else { continue }
      #expect(try decodeSessionFrame(damaged.encoded) == damaged)
      var machine = MembershipMachine()
      try? machine.handle(damaged)
    }
  }

  @Test func versionOneKeepsItsBytes() throws {
    let hello = Hello(
      service: "ferry", name: "bob", instance: 1, encryption: .required, listeningPort: 23779,
      datagramPort: 23779, datagramToken: 2)
    let request = MembershipRequest(
      membership: 3, session: 4, reconnects: true, purpose: .invite(context: [0x68, 0x69]))
    let joinDetails = JoinDetails(joinKey: 6, endpoints: [Endpoint(ip: [10, 0, 0, 1], port: 23779)])
    let value = [UInt8](repeating: 0xAA, count: 32)
    let frames: [SessionFrame] = [
      .hello(hello), .request(request), .accept(MembershipAcceptance(session: 5, reconnects: true)), .confirm,
      .goodbye(Goodbye(.declined, "no")), .ping, .plain, .joinDetails(joinDetails),
      .introduce(Introduction(id: value, session: 5, joinDetails: joinDetails)), .commit(value),
      .reveal(value),
      .message([0x68, 0x69]), .acknowledge(7), .open(1, .resource), .credit(1, 300), .finish(1), .close(1),
    ]
    let text = try String(
      contentsOfFile: repositoryRoot + "/fixtures/wire-v1/session-frames.txt", encoding: .utf8)
    let samples = text.split(separator: "\n").map { line in
      let digits = Array(line.split(separator: " ").dropFirst().joined())
      return stride(from: 0, to: digits.count, by: 2).map { UInt8(String(digits[$0...$0 + 1]), radix: 16)! }
    }
    #expect(frames.map(\.encoded) == samples)
    #expect(try samples.map(decodeSessionFrame) == frames)
  }

  @Test func ticketsAdvertisementsAndDatagramHeadersSurviveARoundTrip() throws {
    var random = SeededGenerator(seed: 1)
    for _ in 0..<200 {
      let bytes = random.bytes(random.upTo(40))
      #expect(Base32.decode(Base32.encode(bytes).utf8) == bytes)

      let ticket = TicketContents(id: random.bytes(32), endpoints: random.endpoints())
      #expect(try TicketContents(ticket.text) == ticket)
      #expect(throws: WireError.self) {
        try TicketContents(String(ticket.text.prefix(random.upTo(ticket.text.count - 2))))
      }

      let info = Dictionary(
        uniqueKeysWithValues: (0..<random.upTo(4)).map { ("key \($0)", random.label(atMost: 200)) })
      let advertisement = try Advertisement(
        id: random.bytes(32), name: random.label(atMost: 63), instance: random.next(), info: info)
      #expect(
        Advertisement(text: advertisement.text.shuffled(using: &random) + [[], [0xFF], [0x3D]])
          == advertisement)
      #expect(Advertisement(text: [Array("_v=2".utf8)] + advertisement.text) == nil)

      let header = DatagramHeader(token: random.next(), counter: random.next())
      #expect(try ByteReader.reading(header.encoded) { try DatagramHeader(from: &$0) } == header)
    }
  }

  @Test func theReplayWindowAdmitsExactlyTheRecentCountersItHasNotSeen() {
    var random = SeededGenerator(seed: 2)
    var window = ReplayWindow()
    var seen = Set<UInt64>()
    var newest = UInt64(0)
    for _ in 0..<5000 {
      let counter = UInt64(
        max(0, Int(newest) + Int.random(in: -150...(random.next() % 50 == 0 ? 400 : 10), using: &random)))
      newest = max(newest, counter)
      let isAdmitted = window.admit(counter)
      #expect(isAdmitted == (newest - counter < ReplayWindow.size && seen.insert(counter).inserted))
    }
    let extremes = [window.admit(.max), window.admit(.max), window.admit(0)]
    #expect(extremes == [true, false, false])
  }
}
