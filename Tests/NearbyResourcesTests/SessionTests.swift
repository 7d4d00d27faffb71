import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

/// The public API, between two nodes on real sockets.
struct SessionTests {
  private struct Ends {
    let node: Node
    let session: Session
    let bob: Peer
    var offers: AsyncStream<ResourceOffer>.Iterator

    mutating func nextOffer() async throws -> ResourceOffer { try #require(await offers.next()) }
  }

  private func withEnds(
    _ body: (inout Ends) async throws -> Void
  ) async throws {
    try requireLab()
    func configuration(_ name: String) throws -> Node.Configuration {
      Node.Configuration(
        service: try ServiceType("resources"), name: name, identity: try .generate(), interfaces: ["lo"])
    }
    try await Node.run(configuration("alice")) { alice in
      try await Node.run(configuration("bob")) { bob in
        let near = alice.makeSession()
        let far = bob.makeSession()
        let address = Address(host: "127.0.0.1", port: try bob.listen())
        async let invited = near.invite(addresses: [address], expecting: bob.peer.id, timeout: patience)
        try #require(await bob.invitations.next()).accept(into: far)
        var ends = Ends(
          node: alice, session: near, bob: try await invited,
          offers: far.offers.makeAsyncIterator())
        try await body(&ends)
      }
    }
  }

  @Test func aFolderIsListedAcceptedAndFollowedOnBothSides() async throws {
    let rig = try Rig(["trip/a.jpg": .random(900_000), "trip/notes/day1": "sun"])
    try await withEnds { ends in
      let sending = Transfer()
      let receiving = Transfer()
      let updates = [sending.updates, receiving.updates]
      let session = ends.session
      let bob = ends.bob
      async let receipt = session.send(.file(at: rig.source.appending("trip")), to: bob, transfer: sending)
      let offer = try await ends.nextOffer()
      #expect(offer.peer.name == "alice" && offer.totalBytes == 900_003 && offer.kind == .files)
      #expect(offer.entries.map(\.path) == ["trip", "trip/a.jpg", "trip/notes", "trip/notes/day1"])
      try await offer.accept(into: try await Inbox(at: rig.inboxPath), transfer: receiving)
      #expect(try await receipt.bytes == 900_003)
      for stream in updates { #expect(await stream.reduce(0) { $1.bytes } == 900_003) }
    }
    #expect(try rig.visible == rig.offered)
  }

  @Test func anApplicationThatAcceptsASharedOfferGetsEverything() async throws {
    let rig = try Rig(["b": "two", "a/inner": "one"])
    try await withEnds { ends in
      let session = ends.session
      let bob = ends.bob
      let events = Locked<[ItemEvent<Receipt>]>([])
      async let sent: Void = session.send(items: rig.items(), to: bob) { new in events.withLock { $0 += new }
      }
      let offer = try await ends.nextOffer()
      #expect(offer.kind == .files && offer.totalBytes == 6 && offer.items.map(\.name) == ["a", "b"])
      #expect(try await offer.accept(into: rig.inbox()).paths.count == 2)
      try await sent
      #expect(events.withLock { $0.delivered } == [Rig.id("a"), Rig.id("b")])
    }
    #expect(try rig.visible == rig.offered)
  }

  @Test func aSequenceAndATextArrive() async throws {
    let rig = try Rig([:])
    let parts = AsyncStream<Data> { stream in
      for part in [Data([1, 2]), Data(), Data(repeating: 3, count: 700_000)] { stream.yield(part) }
      stream.finish()
    }
    try await withEnds { ends in
      let session = ends.session
      let bob = ends.bob
      async let bytes = [
        session.send(.bytes(parts, named: "log"), to: bob).bytes, session.send(.text("hé"), to: bob).bytes,
      ]
      let collected = Locked(Data())
      try await ends.nextOffer().accept { data in collected.withLock { $0 += data } }
      #expect(collected.withLock { $0 } == Data([1, 2]) + Data(repeating: 3, count: 700_000))
      #expect(try await ends.nextOffer().accept(into: rig.inbox()).text == "hé")
      #expect(try await bytes == [700_002, 3])
    }
    #expect(try rig.visible == ["message.txt": "hé"])
  }

  @Test func aDeclineReachesTheSenderAndAWithdrawalTheReceiver() async throws {
    try await withEnds { ends in
      let session = ends.session
      let bob = ends.bob
      let transfer = Transfer()
      async let declined = outcome { try await session.send(.text("one"), to: bob) }
      try await ends.nextOffer().decline(reason: "not now")
      #expect(await declined.error?.message == "bob: not now")
      async let withdrawn = outcome { try await session.send(.text("two"), to: bob, transfer: transfer) }
      let offer = try await ends.nextOffer()
      transfer.cancel()
      await offer.waitUntilWithdrawn()
      #expect(await withdrawn.code == .cancelled)
      #expect(await outcome { try await offer.accept { _ in } }.code == .cancelled)
    }
  }

  @Test func aTransferResumesByItselfWhenTheSessionComesBack() async throws {
    let rig = try Rig(["film": .random(30 << 20)])
    defer { rig.remove() }
    let inbox = try await rig.inbox()
    try await withEnds { ends in
      let session = ends.session
      let bob = ends.bob
      let receiving = Transfer()
      async let receipt = session.send(.file(at: rig.source.appending("film")), to: bob)
      let first = try await ends.nextOffer()
      #expect(await !inbox.hasAccepted(first))
      receiving.pause()
      async let cut = outcome { try await first.accept(into: inbox, transfer: receiving) }
      try await waitUntil("the start") { receiving.progress.hasStarted }
      await ends.node.suspend()
      receiving.resume()
      #expect(await cut.code == .connectionLost)
      try await ends.node.resume()
      let second = try await ends.nextOffer()
      #expect(second.id == first.id)
      #expect(await inbox.hasAccepted(second))
      try await second.accept(into: inbox)
      #expect(try await receipt.isComplete)
    }
    #expect(try rig.visible == rig.offered)
  }
}
