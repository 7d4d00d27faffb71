import FerryTestSupport
import NearbyWire
import Testing

/// Two link machines joined by in-memory pipes. Each sends messages, and records on one channel per connection.
private struct LinkSimulation {
  struct Record: Equatable {
    let number: Int
    let size: Int
  }

  struct Side {
    var machine = MembershipMachine()
    var inFlight: [MembershipMachine.Output] = []
    var sent = 0
    var unread: [[UInt8]] = []
    var read: [[UInt8]] = []
    var channel: UInt32?
    var written = 0
    var peerChannel: UInt32?
    var unreadRecords: [Record] = []
    var recordsRead = 0
    var unreported = 0
    var threshold = 0
    var peerHasClosed = false
  }

  static let recordCount = 12
  static let messages: [[UInt8]] = [3, 900_000, 1, 1 << 20, 70, 600_000, 2, 500_000].enumerated().map {
    [UInt8](repeating: UInt8($0), count: $1)
  }

  var sides = [Side(), Side()]
  var random: SeededGenerator
  var deliveries = 0

  var isFinished: Bool {
    sides.allSatisfy {
      $0.read.count == Self.messages.count && $0.peerHasClosed && $0.recordsRead == Self.recordCount
    }
  }

  mutating func connect() throws {
    for index in 0...1 {
      let old = sides[index]
      sides[index] = Side(machine: old.machine, sent: old.sent, unread: old.unread, read: old.read)
      try sides[index].machine.attach(
        isDialer: index == 0, peerReceived: sides[1 - index].machine.messages.received)
      sides[index].channel = sides[index].machine.channels.open(.resource)
    }
  }

  /// Runs to the end, cutting the connection after each of the given numbers of delivered frames.
  mutating func run(cuts: Set<Int>) throws {
    try connect()
    for _ in 0..<100_000 {
      let index = Int(random.next() % 2)
      switch random.next() % 6 {
      case 0:
        let size = [1, 5000, SessionLimits.recordBytes].randomElement(using: &random)!
        Self.produce(&sides[index], size: size)
      case 1: Self.consume(&sides[index])
      case 2, 3: if let output = sides[index].machine.nextOutput() { sides[index].inFlight.append(output) }
      default:
        guard !sides[index].inFlight.isEmpty else { continue }
        let output = sides[index].inFlight.removeFirst()
        try Self.deliver(output, to: &sides[1 - index])
        deliveries += 1
        if cuts.contains(deliveries) { try connect() }
      }
      if isFinished { break }
    }
    #expect(isFinished, "stalled with cuts \(cuts)")
    for side in sides {
      #expect(
        side.unread.isEmpty
          && side.read.map { [$0.count, Int($0[0])] } == Self.messages.map { [$0.count, Int($0[0])] })
    }
  }

  private static func produce(_ side: inout Side, size: Int) {
    if side.sent < Self.messages.count, side.machine.messages.send(Self.messages[side.sent]) {
      side.sent += 1
    }
    guard let id = side.channel else { return }
    if side.machine.channels.write(Record(number: side.written, size: size), size: size, to: id) == .queued {
      side.written += 1
    }
    if side.written == Self.recordCount { side.machine.channels.finish(id, closing: true) }
  }

  private static func consume(_ side: inout Side) {
    if !side.unread.isEmpty {
      side.read.append(side.unread.removeFirst())
      _ = side.machine.messages.consume(size: side.read.last!.count)
    }
    guard let id = side.peerChannel, !side.unreadRecords.isEmpty else { return }
    let record = side.unreadRecords.removeFirst()
    #expect(record.number == side.recordsRead)
    side.recordsRead += 1
    side.unreported += MessageLedger.cost(ofSize: record.size)
    guard side.unreported >= side.threshold else { return }
    side.threshold = side.machine.channels.consume(side.unreported, on: id)
    side.unreported = 0
  }

  private static func deliver(_ output: MembershipMachine.Output, to side: inout Side) throws {
    switch output {
    case .record(let opaque, let id):
      let record = try #require(opaque as? Record)
      if try side.machine.channels.handleRecord(size: record.size, on: id) {
        side.unreadRecords.append(record)
      }
    case .frame(let frame):
      try side.machine.handle(frame)
      if case .message(let bytes) = frame { side.unread.append(bytes) }
      if case .open(let id, _) = frame { side.peerChannel = id }
      if case .close(side.peerChannel) = frame { side.peerHasClosed = true }
    }
  }
}

@Suite struct LinkSimulationTests {
  @Test(arguments: 1...6 as ClosedRange<UInt64>)
  func messagesArriveOnceAndInOrderWhereverTheConnectionIsCut(seed: UInt64) throws {
    var whole = LinkSimulation(random: SeededGenerator(seed: seed))
    try whole.run(cuts: [])
    for cut in 1...whole.deliveries {
      var simulation = LinkSimulation(random: SeededGenerator(seed: seed))
      try simulation.run(cuts: [cut, cut + Int(seed)])
    }
  }

  @Test func controlAndMessagesGoFirstAndChannelsTakeTurns() {
    var machine = MembershipMachine()
    let ids = (0..<2).compactMap { _ in machine.channels.open(.resource) }
    for id in ids { for _ in 0..<2 { _ = machine.channels.write(0, size: 1, to: id) } }
    _ = machine.messages.send([1])
    var order: [String] = []
    while let output = machine.nextOutput() {
      switch output {
      case .frame(let frame): order.append("\(frame.kind)")
      case .record(_, let id): order.append("\(id)")
      }
    }
    #expect(order == ["open", "open", "message", "2", "4", "2", "4"])
  }

  @Test(arguments: [(1, 8 << 20), (8, 4 << 20), (128, 320 << 10)])
  func readingRaisesTheWindowToAFairShare(channels: Int, window: Int) throws {
    var multiplexer = ChannelMultiplexer(isDialer: false)
    for index in 0..<channels { try multiplexer.handleOpen(UInt32(index * 2 + 1)) }
    let threshold = multiplexer.consume(0, on: 1)
    let grant = multiplexer.nextControlFrame() ?? .credit(1, 0)
    #expect(grant == .credit(1, window - SessionLimits.initialWindow))
    #expect(window - threshold >= MessageLedger.cost(ofSize: SessionLimits.recordBytes))
  }

  @Test func aPeerThatNeverReadsItsRepliesIsStopped() {
    var machine = MembershipMachine()
    #expect(throws: WireError.self) {
      for id in stride(from: UInt32(1), to: 100_000, by: 2) {
        try machine.handle(.open(id, .resource))
        try machine.handle(.close(id))
      }
    }
  }

  @Test func aHeartbeatPingsWhenIdleAndGivesUpOnSilence() {
    var heartbeat = Heartbeat()
    heartbeat.noteSent()
    var actions = (0..<3).map { _ in heartbeat.tick() }
    heartbeat.noteReceived()
    actions += (0..<5).map { _ in heartbeat.tick() }
    #expect(actions == [.nothing] + repeatElement(.sendPing, count: 6) + [.giveUp])
  }

  @Test func aPairingNonceIsRevealedOnlyAfterTheOtherCommitmentAndMustMatchItsOwn() throws {
    var sides = [true, false].map { PairingExchange(isDialer: $0, secret: [7], digest: { $0 }) }
    let first = sides[0].begin(nonce: [1])
    #expect(first.map(\.kind) == [.commit])
    #expect(try sides[1].handle(first[0]).isEmpty)
    let second = sides[1].begin(nonce: [2])
    let last = try sides[0].handle(second[0])
    #expect(throws: WireError.self) { try sides[0].handle(.reveal([3])) }
    _ = try sides[0].handle(second[1]) + sides[1].handle(last[0])
    #expect(sides[0].code != nil && sides[0].code == sides[1].code)
  }
}
