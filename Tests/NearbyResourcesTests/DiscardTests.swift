import FerryTestSupport
import Nearby
import NearbyPlatform
import Testing

@testable import NearbyResources

@Suite(.timeLimit(.minutes(2))) struct DiscardTests {
  private let rig: Rig

  init() throws { rig = try Rig(["film": .random(4 << 20), "sequel": .random(5 << 20, seed: 2)]) }

  private func item(_ name: LocalPath) throws -> Resource {
    var item = try rig.item(name)
    item.version = 7
    return item
  }

  @Test(arguments: [0, 7, 8] as [UInt128]) func aPartGoesUnlessItIsOfAnotherVersion(version: UInt128)
    async throws
  {
    defer { rig.remove() }
    _ = try await rig.attempt(item("film"), over: MemoryLink(cutAfter: 14))
    try #require(try rig.staged != [:])
    let unknown = (0..<50_000).map { _ in (ResourceID(), version) }
    let tooLate = try await rig.inbox().discardPartials(
      unknown + [(Rig.id("film"), version)], from: Rig.alice.id)
    #expect(tooLate == [])
    #expect(try (rig.staged == [:]) == (version != 8))
  }

  @Test(arguments: [0, 7, 8] as [UInt128]) func itIsTooLateOnlyForTheVersionThatArrived(version: UInt128)
    async throws
  {
    defer { rig.remove() }
    try await rig.deliver(item("film"))
    let tooLate = try await rig.inbox().discardPartials([(Rig.id("film"), version)], from: Rig.alice.id)
    #expect(tooLate == (version == 7 ? [Rig.id("film")] : []))
    #expect(try await rig.deliver(item("film")).1.isRepeat)
  }

  @Test(arguments: [7, 8] as [UInt128]) func aRunningAttemptLosesOnlyWhatIsNamed(version: UInt128)
    async throws
  {
    defer { rig.remove() }
    let link = MemoryLink()
    let sending = Transfer()
    sending.pause()
    let items = try OutgoingItems([item("film"), item("sequel")]) { _ in }
    let sender = Sender(items, options: SendOptions(), transfer: sending)
    async let _ = outcome { try await sender.run(on: TransferChannel(link.sender, peer: Rig.bob)) }
    let inbox = try await rig.inbox()
    let offer = try await link.offer()
    #expect(offer.items.map(\.fingerprint) == [7, 7])
    async let arrival = offer.accept(into: inbox)
    try await waitUntil("the start") { sending.progress.hasStarted }
    #expect(try await inbox.discardPartials([(Rig.id("film"), version)], from: Rig.alice.id) == [])
    sending.resume()
    #expect(try await arrival.skipped.map(\.path) == (version == 7 ? ["film"] : []))
    #expect(try Set(rig.visible.roots) == (version == 7 ? ["sequel"] : ["film", "sequel"]))
    #expect(try rig.staged == [:])
  }

  @Test func anIDIsMadeOfExactlyItsBytes() {
    let id = ResourceID()
    #expect(ResourceID(bytes: id.bytes) == id)
    #expect(ResourceID(bytes: id.bytes + [0]) == nil)
  }
}
