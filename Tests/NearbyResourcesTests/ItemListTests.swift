import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// An offer of one item, of any kind, is steered and reported as one of several is.
@Suite(.timeLimit(.minutes(2))) struct ItemListTests {
  enum Shape: CaseIterable { case file, roots, update, separate, text, stream, several }

  private var rig: Rig

  init() throws {
    rig = try Rig(["a": .random(2 << 20), "b": .random(2 << 20, seed: 2)])
    rig.options.allowsUpdate = true
  }

  private func items(_ shape: Shape, streamEnds: Bool = false) async throws -> [Resource] {
    let file = Resource.file(at: rig.source.appending("a"))
    switch shape {
    case .file: return [try rig.item("a")]
    case .roots: return [try rig.resource()]
    case .update: return [try await file.scanned(with: FolderOptions(arrangement: .update))]
    case .separate: return [try await file.scanned(with: FolderOptions(arrangement: .separate))]
    case .text: return [.text("hello")]
    case .several: return try rig.items()
    case .stream:
      let bytes = AsyncStream<Data> { stream in
        stream.yield(Data([1, 2, 3]))
        if streamEnds { stream.finish() }
      }
      return [.bytes(bytes, named: "log")]
    }
  }

  @Test(arguments: Shape.allCases) func eachItemIsReportedOnBothSides(shape: Shape) async throws {
    defer { rig.remove() }
    let items = try await items(shape, streamEnds: true)
    #expect(items[0].travelsAlone == ![.file, .several].contains(shape))
    let sharing = try await rig.share(items)
    #expect(sharing.sender.delivered == items.map(\.id) && sharing.receiver.delivered == items.map(\.id))
    #expect(sharing.sender.outcomes[items[0].id]?.bytes == items[0].totalBytes ?? 3)
    #expect(sharing.sender.contains { if case .progress(items[0].id, _) = $0 { true } else { false } })
  }

  /// The sender is paused, so only the withdrawal can end the attempt.
  @Test(arguments: Shape.allCases, [NearbyError.Code.cancelled, .interrupted, .declined])
  func withdrawingEveryItemEndsTheAttemptOnBothSides(shape: Shape, code: NearbyError.Code) async throws {
    defer { rig.remove() }
    for side in 0...1 {
      let items = try await items(shape)
      let transfers = [Transfer(), Transfer()]
      transfers[0].pause()
      transfers[side].pause()
      async let running = rig.share(items, sending: transfers[0], receiving: transfers[1])
      try await waitUntil("the start") { transfers[0].progress.hasStarted }
      for item in items {
        switch code {
        case .cancelled: transfers[side].cancel(item: item.id)
        case .declined: transfers[side].decline(item: item.id, because: "no")
        default: transfers[side].postpone(item: item.id)
        }
      }
      let sharing = try await running
      let expected = Dictionary(uniqueKeysWithValues: items.map { ($0.id, code) })
      #expect(sharing.sender.failures.mapValues(\.code) == expected, "side \(side)")
      #expect(sharing.receiver.failures.mapValues(\.code) == expected, "side \(side)")
      #expect(try rig.visible == [:])
      #expect(try (rig.staged == [:]) == (code != .interrupted || items[0].tree == nil), "side \(side)")
    }
  }

  @Test(arguments: [Shape.file, .text, .several])
  func anOfferThatIsNotAnsweredYetEndsWithItsLastItem(shape: Shape) async throws {
    defer { rig.remove() }
    let pair = try await SessionPair()
    let items = try await items(shape)
    let transfer = Transfer()
    let events = Locked<[ItemEvent<Receipt>]>([])
    async let sent: Void = pair.near.send(items: items, to: pair.bob, transfer: transfer) { new in
      events.withLock { $0 += new }
    }
    let offer = try #require(await pair.far.offers.first { _ in true })
    for item in items { transfer.postpone(item: item.id) }
    try await sent
    await offer.waitUntilWithdrawn()
    #expect(events.withLock { $0.failures.values.map(\.code) } == items.map { _ in .interrupted })
  }

  @Test(arguments: [Shape.file, .several], [true, false])
  func theSenderIsToldOnlyOnceTheReceiversListenerHasReturned(shape: Shape, fails: Bool) async throws {
    defer { rig.remove() }
    let items = try await items(shape)
    let order = Locked<[String]>([])
    let link = MemoryLink { side, record in
      switch record.message {
      case .verdicts, .receipt, .abort: if side == 1 { order.withLock { $0.append("told") } }
      default: break
      }
    }
    let sender = Sender(try OutgoingItems(items) { _ in }, options: SendOptions(), transfer: Transfer())
    async let _ = outcome { try await sender.run(on: TransferChannel(link.sender, peer: Rig.bob)) }
    let transfer = Transfer()
    if fails { transfer.cancel(item: items[0].id) }
    try await link.offer().accept(into: rig.inbox(), options: rig.options, transfer: transfer) { events in
      guard !events.delivered.isEmpty || !events.failures.isEmpty else { return }
      await Task.yield()
      order.withLock { $0.append("recorded") }
    }
    #expect(order.withLock { Array($0.prefix(2)) } == ["recorded", "told"])
  }

  @Test func anItemThatTravelsAloneCannotShareAnOffer() async throws {
    defer { rig.remove() }
    #expect(
      await outcome { try OutgoingItems([rig.item("a"), .text("b")]) { _ in } }.code == .invalidArgument)
  }
}
