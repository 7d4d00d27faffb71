import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire
import Testing

@testable import NearbyResources

/// Receivers of one send that draw on each other, and some that only pretend to.
@Suite(.serialized)
struct RelayTests {
  private static let film: Tree = ["film": .random(6 << 20)]

  private static var album: Tree {
    var tree: Tree = ["album/clip": .random(3_000_001), "album/empty": "", "album/link": .link("clip")]
    for number in 0..<60 {
      tree[LocalPath("album/day\(number % 3)/\(number)")] = .random(40_000, seed: UInt64(number))
    }
    tree["album/log"] = .file(Array(String(repeating: "all is well\n", count: 100_000).utf8))
    return tree
  }

  private func receive(
    _ guest: RelayRoom.Guest, into rig: Rig, change: (inout ReceiveOptions) -> Void = { _ in }
  ) async throws -> Tree {
    var options = ReceiveOptions(trustsSender: true)
    options.relays = true
    change(&options)
    let path = rig.root.appending(guest.peer.name)
    try await guest.nextOffer().accept(into: Inbox(at: path), options: options, transfer: guest.receiving)
    return try Tree(reading: path)
  }

  /// Sends to every guest, and returns what each has stored.
  private func sendToAll(
    _ rig: Rig, in room: RelayRoom,
    change: @escaping @Sendable (Int, inout ReceiveOptions) -> Void = { _, _ in }
  ) async throws -> [Tree] {
    try await withThrowingTaskGroup(of: Tree.self) { group in
      for (number, guest) in room.guests.enumerated() {
        group.addTask {
          async let stored = receive(guest, into: rig) { change(number, &$0) }
          try await room.send(rig, to: guest)
          return try await stored
        }
      }
      return try await group.reduce(into: []) { $0.append($1) }
    }
  }

  @Test(arguments: ["file", "folder", "items"])
  func everyReceiverGetsEverythingAndSomeOfItFromAFellow(kind: String) async throws {
    var rig = try Rig(
      kind == "file" ? Self.film : kind == "folder" ? Self.album : Self.album.merging(Self.film))
    rig.isShared = kind == "items"
    defer { rig.remove() }
    try await RelayRoom.run(3) { room in
      let stored = try await sendToAll(rig, in: room)
      #expect(stored == [rig.offered, rig.offered, rig.offered])
      #expect(room.guests.count { $0.relayed > 0 } >= 2)
    }
  }

  @Test(arguments: [true, false])
  func anUnwillingReceiverIsServedDirectly(shunsItsFellows: Bool) async throws {
    let rig = try Rig(Self.film)
    defer { rig.remove() }
    try await RelayRoom.run(2) { room in
      let stored = try await sendToAll(rig, in: room) { number, options in
        guard number == 0 else { return }
        if shunsItsFellows { options.admitsFellow = { _ in false } } else { options.relays = false }
      }
      #expect(stored == [rig.offered, rig.offered])
      #expect(room.guests.map(\.relayed) == [0, 0])
    }
  }

  @Test(arguments: ["forges", "babbles", "withholds", "leaves"])
  func aFellowThatMisbehavesIsDroppedAndTheFileIsRight(how: String) async throws {
    let rig = try Rig(Self.film)
    defer { rig.remove() }
    try await RelayRoom.run(2) { room in
      let rogue = room.guests[0]
      let honest = room.guests[1]
      async let _ = outcome { try await room.send(rig, to: rogue) }
      let sender = try await rogue.impersonate()
      async let sent: Void = room.send(rig, to: honest)
      async let stored = receive(honest, into: rig)
      let hop = try await sender.nextRelayed { if case .grant(let hop, _) = $0 { hop } else { nil } }
      let side = try #require(sender.links.first.records.makeSideChannels())
      side.admit(honest.peer.id)
      try await sender.send(.relay(.entry(hop: hop, joinKey: side.key)))
      let (_, records) = try #require(await side.next())
      guard case .request(let request) = try await records.read()?.message else {
        throw TestFailure("no request")
      }
      let forgery = [UInt8](repeating: 7, count: request.ranges[0].count)
      let header = DataHeader(
        encoding: .raw, length: forgery.count, offset: 0, digest: contentDigest(forgery))
      switch how {
      case "forges": try await records.write(Buffer(copying: ResourceMessage.data(header).bytes + forgery))
      case "babbles": try await records.write(Buffer(copying: [0x7F]))
      case "withholds": try await records.write(Buffer(copying: ResourceMessage.done.bytes))
      default: records.close()
      }
      try await sender.nextRelayed { $0 == .revocation ? () : nil }
      #expect(try await stored == rig.offered && honest.relayed == 0)
      try await sent
      let expected: RelayFault = how == "leaves" ? .lost : .wrong
      #expect(
        honest.sending.carriers.takeFaults().first.map { [$0.fellow: $0.fault] } == [rogue.peer: expected])
      #expect(honest.receiving.carriers.takeFaults().map(\.fellow) == (how == "leaves" ? [] : [rogue.peer]))
      await sender.finish(with: .abort(.cancelled, reason: ""))
    }
  }

  /// Guest 0 receives slowly, and guest 1 has been introduced to it. Guest 2 is sent nothing.
  private func withGrant(
    _ body: (RelayRoom, _ enter: (Int) async throws -> any RecordChannel) async throws -> Void
  ) async throws {
    let rig = try Rig(Self.film)
    defer { rig.remove() }
    try await RelayRoom.run(3, rate: 10_000) { room in
      let head = room.guests[0]
      async let _ = outcome { try await room.send(rig, to: head) }
      async let _ = outcome { try await receive(head, into: rig) }
      try await waitUntil("a block at the head") { head.sending.progress.bytes > 1000 }
      async let _ = outcome { try await room.send(rig, to: room.guests[1]) }
      let sender = try await room.guests[1].impersonate()
      let place = try await sender.nextRelayed {
        if case .introduction(_, _, let place) = $0 { place } else { nil }
      }
      defer { withExtendedLifetime(sender) {} }
      try await body(room) { number in
        let far = room.guests[number].far
        let side = try await far.openResourceChannel(to: far.connectedPeers[0]).makeSideChannels()
        return try await #require(side).open(to: head.peer.id, at: place.endpoints, key: place.joinKey).1
      }
    }
  }

  private func ask(_ request: ContentRequest, on records: any RecordChannel) async -> ResourceMessage? {
    try? await records.write(Buffer(copying: ResourceMessage.request(request).bytes))
    return try? await records.read()?.message
  }

  @Test func aGrantAdmitsOnlyTheKeyThatItNames() async throws {
    try await withGrant { _, enter in
      #expect(await outcome { try await enter(2) }.code == .declined)
      guard case .data(let header) = await ask(ContentRequest(.bytes, [0..<1000]), on: try await enter(1))
      else {
        throw TestFailure("the holder of the grant got no content")
      }
      #expect(header.range == 0..<1000)
    }
  }

  @Test func aGrantAdmitsItsKeyOnce() async throws {
    try await withGrant { _, enter in
      let records = try await enter(1)
      _ = await ask(ContentRequest(.bytes, [0..<1000]), on: records)
      guard case .done = try await records.read()?.message else { throw TestFailure("no whole answer") }
      #expect(await outcome { try await enter(1) }.code == .declined)
      guard case .data = await ask(ContentRequest(.bytes, [0..<1000]), on: records) else {
        throw TestFailure("the second try ended the first channel")
      }
    }
  }

  @Test(arguments: [
    ContentRequest(.digests, [0..<1000]), ContentRequest(.chunks(bits: 12), [0..<1000]),
    ContentRequest(.bytes, [(6 << 20)..<(6 << 20) + 1]), ContentRequest(.bytes, [0..<(1 << 20)]),
  ])
  func aGrantAllowsNothingButBlocksOfThatContent(request: ContentRequest) async throws {
    try await withGrant { room, enter in
      let answer = await ask(request, on: try await enter(1))
      #expect(answer == nil)
      let head = room.guests[0].receiving
      let held = head.progress.bytes
      #expect(await head.updates.contains { $0.bytes > held }, "the head's own transfer goes on")
    }
  }

  @Test func aGrantCarriesNoOffer() async throws {
    try await withGrant { _, enter in
      let records = try await enter(1)
      let header = OfferHeader(id: 1, fingerprint: 1, kind: .files, entryCount: 1)
      try await records.write(Buffer(copying: ResourceMessage.offer(header).bytes))
      #expect(await ask(ContentRequest(.bytes, [0..<1000]), on: records) == nil)
    }
  }

  @Test(arguments: [0, 1])
  func aGrantEndsWithTheTransferAtEitherEnd(end: Int) async throws {
    try await withGrant { room, enter in
      let records = try await enter(1)
      _ = await ask(ContentRequest(.bytes, [0..<1000]), on: records)
      #expect(try await records.read()?.message == .done, "the grant serves until then")
      room.guests[end].sending.cancel()
      #expect((try? await records.read()) == nil)
    }
  }

  @Test func aGrantThatWasNeverUsedEndsWithTheTransfer() async throws {
    try await withGrant { room, enter in
      room.guests[0].sending.cancel()
      for await _ in room.guests[0].receiving.updates {}
      #expect(await outcome { try await enter(1) }.code == .declined)
    }
  }

  @Test func aFellowThatWasNeverDrawnOnKeepsNothingOfTheAttemptAlive() async throws {
    let rig = try Rig(Self.film)
    defer { rig.remove() }
    try await RelayRoom.run(2, rate: 10_000) { room in
      let head = room.guests[0]
      let tail = room.guests[1]
      async let _ = outcome { try await room.send(rig, to: head) }
      async let _ = outcome { try await receive(head, into: rig) }
      try await waitUntil("a block at the head") { head.sending.progress.bytes > 1000 }
      async let _ = outcome { try await room.send(rig, to: tail) }
      let offer = try await tail.nextOffer().incoming
      var options = ReceiveOptions()
      options.relays = true
      weak var stock: RelayStock?
      try await RelayParticipant(
        in: offer, into: Directory(at: rig.inboxPath), options: options, transfer: tail.receiving
      )?.takingPart {
        try #require($0 != nil)
        stock = $0
        try await offer.channel.send(.progress(0))
        try await alongside {
          while true { _ = try offer.handle(await offer.channel.receive().message) }
        } do: {
          offer.sources.add(try await eventually("a fellow") { offer.sources.takeNews().newcomers.first })
        }
      }
      #expect(stock == nil)
      #expect(offer.sources.takeNews().newcomers.count == 1)
    }
  }

  @Test func anItemThatIsCancelledForOneReceiverStillReachesTheOthers() async throws {
    var rig = try Rig(["film": .random(4 << 20), "sequel": .random(5 << 20, seed: 2)])
    rig.isShared = true
    defer { rig.remove() }
    try await RelayRoom.run(3) { [rig] room in
      async let stored = sendToAll(rig, in: room)
      let middle = try await eventually("a relay") { room.guests.first { $0.relayed > 0 } }
      middle.sending.cancel(item: Rig.id("sequel"))
      #expect(try await stored.map(\.roots.count).sorted() == [1, 2, 2])
      #expect(try await stored.allSatisfy { rig.offered.merging($0) == rig.offered })
    }
  }

  @Test func aSourceThatChangesIsNotDeliveredThroughAFellow() async throws {
    let rig = try Rig(Self.film)
    defer { rig.remove() }
    try await RelayRoom.run(2, rate: 2_000_000) { room in
      async let stored = outcome { try await sendToAll(rig, in: room) }
      try await waitUntil("a relay") { room.guests.contains { $0.relayed > 0 } }
      let file = try Directory(at: rig.source).openFile(Array("film".utf8), forWriting: true)
      try [UInt8](repeating: 1, count: 10).withUnsafeBytes { try file.write($0, at: (6 << 20) - 10) }
      #expect(await stored.code == .sourceChanged)
      for guest in room.guests { #expect(try Tree(reading: rig.root.appending(guest.peer.name)) == [:]) }
    }
  }
}
