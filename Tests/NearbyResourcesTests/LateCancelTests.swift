import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

/// `Transfer.cancel` through the public API, when the attempt's own channel cannot carry it.
@Suite(.timeLimit(.minutes(2))) struct LateCancelTests {
  private let pair: SessionPair
  private let rig: Rig
  private let inbox: Inbox
  private let film: Resource
  private let offers: AsyncStream<ResourceOffer>
  private let sending = Transfer()
  private let receiving = Transfer()

  init() async throws {
    pair = try await SessionPair()
    rig = try Rig(["film": .random(4 << 20)])
    inbox = try await rig.inbox()
    film = .file(at: rig.source.appending("film"))
    offers = pair.far.offers
  }

  private func acceptNext(as transfer: Transfer) async -> Result<Arrival, any Error> {
    await outcome {
      try await #require(await offers.first { _ in true }).accept(into: inbox, transfer: transfer)
    }
  }

  /// Starts a slow transfer, and returns once a part of it is staged.
  private func start() async throws -> (
    sent: Task<Receipt, any Error>, accepted: Task<Result<Arrival, any Error>, Never>
  ) {
    let options = SendOptions(limit: RateLimit(bytesPerSecond: 50_000))
    let sent = Task { try await pair.near.send(film, to: pair.bob, options: options, transfer: sending) }
    let accepted = Task { await acceptNext(as: receiving) }
    try await waitUntil("a part") { sending.progress.bytes > 0 }
    return (sent, accepted)
  }

  private func startAndLoseTheLink() async throws -> Task<Receipt, any Error> {
    let (sent, accepted) = try await start()
    await pair.nodes[0].suspend()
    #expect(await accepted.value.code == .connectionLost)
    try #require(try rig.staged != [:])
    return sent
  }

  private func expectThatTheSameResourceCanBeSentAnew() async throws {
    async let receipt = pair.near.send(film, to: pair.bob)
    #expect(await acceptNext(as: Transfer()).isSuccess)
    #expect(try await receipt.isComplete)
    #expect(try rig.visible == rig.offered)
    rig.remove()
  }

  @Test func theReceiverHearsOnReconnectingThatTheSenderCancelled() async throws {
    let sent = try await startAndLoseTheLink()
    sending.cancel()
    #expect(await sent.result.code == .cancelled)
    try await pair.nodes[0].resume()
    for await _ in receiving.updates {}
    #expect(try rig.staged == [:])
    try await expectThatTheSameResourceCanBeSentAnew()
  }

  @Test func theSenderHearsOnReconnectingThatTheReceiverCancelled() async throws {
    let sent = try await startAndLoseTheLink()
    receiving.cancel()
    for await _ in receiving.updates {}
    #expect(try rig.staged == [:])
    try await pair.nodes[0].resume()
    #expect(await sent.result.code == .cancelled)
    try await expectThatTheSameResourceCanBeSentAnew()
  }

  @Test func aCancelAfterTheSendHasEndedDiscardsThePart() async throws {
    let (sent, accepted) = try await start()
    sent.cancel()
    #expect(await accepted.value.code == .interrupted)
    _ = await sent.result
    try #require(try rig.staged != [:])
    sending.cancel()
    for await _ in receiving.updates {}
    #expect(try rig.staged == [:])
    try await expectThatTheSameResourceCanBeSentAnew()
  }

  @Test func aReceiverThatHasPausedHearsOfACancel() async throws {
    let (sent, accepted) = try await start()
    receiving.pause()
    try await waitUntil("the pause to show") { sending.isPausedByPeer }
    sending.cancel()
    #expect(await [sent.result.code, accepted.value.code] == [.cancelled, .cancelled])
    #expect(try rig.staged == [:])
    try await expectThatTheSameResourceCanBeSentAnew()
  }
}
