import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

/// What becomes of transfers and loops when a node goes, or comes back as a new one.
struct NodeLifetimeTests {
  private let network = MemoryNetwork()

  private func start(_ name: String, as identity: Identity? = nil) throws -> Node {
    var configuration = Node.Configuration(
      service: try ServiceType("app"), name: name, identity: try identity ?? .generate())
    configuration.network = network
    return try Node.start(configuration)
  }

  /// Returns the guest's session.
  private func join(_ guest: Node, to session: Session, of host: Node) async throws -> Session {
    let own = guest.makeSession()
    async let invited = own.invite(host.ticket)
    await host.invitations.next()?.accept(into: session)
    _ = try await invited
    return own
  }

  private func nextOffer(of session: Session) async throws -> ResourceOffer {
    try #require(try await within(patience) { await session.offers.first { _ in true } } ?? nil)
  }

  @Test func aSendGoesOnToAPeerThatRestartsAndJoinsAgain() async throws {
    let alice = try start("alice")
    let identity = try Identity.generate()
    let near = alice.makeSession()
    let bob = try start("bob", as: identity)
    let far = try await join(bob, to: near, of: alice)
    async let receipt = near.send(.text("news"), to: near.connectedPeers[0])
    let unanswered = try await nextOffer(of: far)
    await bob.suspend()
    try await waitUntil("the loss") { near.connectedPeers.isEmpty }

    let restarted = try await join(start("bob", as: identity), to: near, of: alice)
    let offer = try await nextOffer(of: restarted)
    #expect(offer.id == unanswered.id)
    try await offer.accept { _ in }
    #expect(try await receipt.bytes == 4)
    withExtendedLifetime((bob, restarted)) {}
  }

  @Test func aSendWaitsForItsOwnProcessBesideAnotherWithTheSameKey() async throws {
    let alice = try start("alice")
    let identity = try Identity.generate()
    let near = alice.makeSession()
    let bob = try start("bob", as: identity)
    let far = try await join(bob, to: near, of: alice)
    let addressee = near.connectedPeers[0]
    let twin = try await join(start("twin", as: identity), to: near, of: alice)
    await bob.suspend()
    try await waitUntil("the loss") { near.connectedPeers.map(\.name) == ["twin"] }
    async let receipt = near.send(.text("news"), to: addressee)
    try await bob.resume()
    try await nextOffer(of: far).accept { _ in }
    #expect(try await receipt.bytes == 4)
    withExtendedLifetime(twin) {}
  }

  @Test func loopsOverItsSequencesDoNotKeepAReleasedNodeRunning() async throws {
    let alice = try start("alice")
    let near = alice.makeSession()
    var far: Session? = try await join(start("bob"), to: near, of: alice)
    let (snapshots, offers, messages) = try #require(far.map { ($0.snapshots, $0.offers, $0.messages) })
    let ended = Watched(0)
    let loops: [@Sendable () async throws -> Void] = [
      { for try await _ in snapshots {} }, { for await _ in offers {} }, { for await _ in messages {} },
    ]
    for loop in loops {
      Task {
        try? await loop()
        ended.update { $0 += 1 }
      }
    }
    far = nil
    try await waitUntil("the loops to end") { ended.value == loops.count }
    try await waitUntil("bob to leave") { near.connectedPeers.isEmpty }
  }
}
