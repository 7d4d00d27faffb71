import Nearby
import NearbyWire

extension Parser {
  static let sessions: [Parser] = [frames, link, datagram, advertisement, tag, ticket]

  private static let key = [UInt8](repeating: 7, count: 32)
  private static let endpoints = [
    Endpoint(ip: [10, 0, 0, 1], port: 23779), Endpoint(ip: Array(repeating: 1, count: 16), port: 1),
  ]

  private static let frames = Parser(
    "session-frames",
    samples: [
      SessionFrame.hello(
        Hello(
          service: "ferry", name: "alice", instance: 1, encryption: .required, listeningPort: 23779,
          datagramPort: 23779, datagramToken: 2)),
      .request(
        MembershipRequest(membership: 1, session: 2, reconnects: true, purpose: .invite(context: [1, 2]))),
      .request(
        MembershipRequest(
          membership: 1, session: 2, reconnects: true, purpose: .resume(attempt: 3, received: 4))),
      .accept(MembershipAcceptance(session: 1, reconnects: false)), .goodbye(Goodbye(.declined, "no")),
      .joinDetails(JoinDetails(joinKey: 1, endpoints: endpoints)),
      .introduce(
        Introduction(id: key, session: 1, joinDetails: JoinDetails(joinKey: 1, endpoints: endpoints))),
      .commit(key), .message([1]), .acknowledge(300), .open(1, .stream(name: "log")), .credit(1, 4096),
    ].map(\.encoded)
  ) { input in
    let frame = try readFrame(input)
    try require("a frame survives encoding", (try? readFrame(frame.encoded)) == frame)
  }

  /// The strings of a TXT record, one a line.
  private static let tag = Parser(
    "pair-tag",
    texts: ["_nonce=\(String(repeating: "0", count: 26))\n_t0=\(String(repeating: "0", count: 205))"]
  ) { text in
    _ = try accepted(PairTag(text: text.utf8.split(separator: UInt8(ascii: "\n")).map(Array.init)))
  }

  private static func readFrame(_ input: [UInt8]) throws -> SessionFrame {
    try ByteReader.reading(input) { reader in
      let header = try FrameHeader(from: &reader, isMember: true)
      var body = ByteReader(try reader.view(header.length))
      return try accepted(SessionFrame(header, from: &body))
    }
  }

  /// A whole conversation against one side's state, which has a message and a channel of its own under way.
  private static let link = Parser(
    "session-link",
    samples: [
      [SessionFrame.open(2, .resource), .message([1]), .acknowledge(1), .ping].flatMap(\.encoded)
        + FrameHeader.encoded(.record, length: 1, channel: 2) + [9]
        + [SessionFrame.finish(2), .close(2), .close(1)].flatMap(\.encoded)
    ]
  ) { input in
    var machine = MembershipMachine()
    try machine.attach(isDialer: true, peerReceived: 0)
    _ = machine.messages.send([1])
    if let channel = machine.channels.open(.resource) {
      _ = machine.channels.write(0, size: 100, to: channel)
    }
    try ByteReader.reading(input) { reader in
      while !reader.isAtEnd {
        while machine.nextOutput() != nil {}
        let header = try FrameHeader(from: &reader, isMember: true)
        var body = ByteReader(try reader.view(header.length))
        if header.kind == .record {
          _ = try machine.channels.handleRecord(size: header.length, on: header.channel)
        } else if let frame = try SessionFrame(header, from: &body) {
          try machine.handle(frame)
        }
      }
    }
  }

  private static let datagram = Parser(
    "datagram", samples: [[1, 2, 900, 2].flatMap { DatagramHeader(token: 5, counter: $0).encoded }]
  ) { input in
    var window = ReplayWindow()
    var admitted: Set<UInt64> = []
    try ByteReader.reading(input) { reader in
      while !reader.isAtEnd {
        let counter = try DatagramHeader(from: &reader).counter
        if window.admit(counter) { try require("none is admitted twice", admitted.insert(counter).inserted) }
      }
    }
  }

  private static let advertisement = Parser(
    "advertisement", samples: [bytes("_v=1\n_id=\(Base32.encode(key))\n_name=alice\n_run=1f\nroom=hall")]
  ) { input in
    let found = try accepted(Advertisement(text: input.split(separator: 10).map(Array.init)))
    try require("an advertisement survives encoding", Advertisement(text: found.text) == found)
  }

  private static let ticket = Parser("ticket", texts: [TicketContents(id: key, endpoints: endpoints).text]) {
    let ticket = try TicketContents($0)
    try require("a ticket survives encoding", (try? TicketContents(ticket.text)) == ticket)
  }
}
