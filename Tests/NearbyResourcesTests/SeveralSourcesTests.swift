import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// Transfers over two links in memory, of which one fails at every possible moment.
@Suite(.timeLimit(.minutes(15))) struct SeveralSourcesTests {
  enum Failure: CaseIterable { case cut, silence }

  /// A link that fails instead of taking the first record that `isFatal`.
  private func link(_ failure: Failure, at isFatal: @escaping @Sendable (Buffer) -> Bool) -> MemoryLink {
    let own = Locked<MemoryLink?>(nil)
    let link = MemoryLink { _, record in
      guard isFatal(record), let link = own.withLock({ $0.take() }) else { return }
      if failure == .cut { link.cut() } else { link.silence() }
    }
    own.withLock { $0 = link }
    return link
  }

  /// The second link joins once the offer has arrived.
  private func run(_ sender: Sender, in rig: Rig, over links: [MemoryLink]) async throws -> Rig.Attempt {
    let channel = TransferChannel(links[0].sender, peer: Rig.bob)
    async let receipt = outcome { try await sender.run(on: channel) }
    let offer = try await links[0].offer()
    channel.links.add(links[1].sender)
    offer.incoming.channel.links.add(links[1].receiver)
    let inbox = try await rig.inbox()
    let arrival = await outcome { try await offer.accept(into: inbox, options: rig.options) }
    return Rig.Attempt(receipt: await receipt, arrival: arrival)
  }

  /// It takes bytes, digests and chunk descriptions.
  private func makeRig() throws -> Rig {
    let old = Tree.Item.random(300_000, seed: 2)
    return try Rig(
      [
        "t/changed": .file([1, 2, 3] + old.bytes), "t/new": .random(700_000),
        "t/same": .random(50_000, seed: 3),
        "t/small": "text",
      ], inbox: ["t/changed": old, "t/same": .random(50_000, seed: 3)])
  }

  @Test(arguments: Failure.allCases, 0..<24) func oneAttemptOutlivesEitherLink(failure: Failure, step: Int)
    async throws
  {
    for failing in 0...1 {
      var rig = try makeRig()
      defer { rig.remove() }
      rig.options.onConflict = .replace
      // The offer and its list take two records.
      let left = Locked(step + (failing == 0 ? 2 : 0))
      var links = [MemoryLink(), MemoryLink()]
      links[failing] = link(failure) { _ in
        left.withLock { left in
          left -= 1
          return left < 0
        }
      }
      let sender = try await Sender(rig.resource(), options: SendOptions(), transfer: Transfer())
      let attempt = try await run(sender, in: rig, over: links)
      #expect(attempt.codes == [nil, nil], "\(attempt)")
      #expect(try Tree(reading: rig.inboxPath.appending("t")) == Tree(reading: rig.source.appending("t")))
    }
  }

  @Test(arguments: Failure.allCases) func zerosForAnItemThatFailedAreNotStoredWhenItsDropIsLost(
    failure: Failure
  )
    async throws
  {
    let rig = try Rig(["a": .random(5000), "b": .random(5000, seed: 2), "c": .random(5000, seed: 3)])
    defer { rig.remove() }
    let events = Locked<[ItemEvent<Receipt>]>([])
    let items = try OutgoingItems(rig.items()) { heard in events.withLock { $0 += heard } }
    try Directory(at: rig.source).remove(Array("b".utf8))
    let first = link(failure) { if case .drop = $0.message { true } else { false } }
    _ = try await run(
      Sender(items, options: SendOptions(), transfer: Transfer()), in: rig, over: [first, MemoryLink()])
    #expect(try rig.visible == ["a": .random(5000), "c": .random(5000, seed: 3)])
    #expect(events.withLock { Array($0.failures.keys) } == [Rig.id("b")])
  }

  @Test func theTransferEndsWithItsLastLink() async throws {
    let rig = try Rig(["big": .random(3 << 20)])
    defer { rig.remove() }
    let sender = try await Sender(rig.resource(), options: SendOptions(), transfer: Transfer())
    let attempt = try await run(sender, in: rig, over: [MemoryLink(cutAfter: 6), MemoryLink(cutAfter: 6)])
    #expect(attempt.codes == [.connectionLost, .connectionLost])
  }
}
