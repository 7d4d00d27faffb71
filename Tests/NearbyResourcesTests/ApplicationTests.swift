import FerryTestSupport
import Foundation
import Nearby
import NearbyResources
import Testing

/// What an application meets around offers and their failures.
struct ApplicationTests {
  private struct Mishap: Error {}

  private let near: Session
  private let far: Session
  private let bob: Peer

  init() async throws {
    let pair = try await SessionPair()
    near = pair.near
    far = pair.far
    bob = pair.bob
  }

  private func nextOffer() async throws -> ResourceOffer {
    try #require(await far.offers.first { _ in true })
  }

  private func ends(_ updates: AsyncStream<Transfer.Progress>) async -> Bool {
    let reader = Task { for await _ in updates {} }
    let timer = Task {
      try await Task.sleep(for: patience)
      reader.cancel()
    }
    await reader.value
    timer.cancel()
    return !reader.isCancelled
  }

  @Test func offersWaitForTheNextLoop() async throws {
    let scratch = try Scratch()
    let inbox = try await Inbox(at: scratch.localPath("inbox"))
    let texts = (0..<20).map(String.init)
    let senders = texts.map { text in Task { try await near.send(.text(text), to: bob) } }
    var received: Set<String?> = []
    for _ in texts {
      let cancelled = Task { await far.offers.first { _ in true } }
      cancelled.cancel()
      let offer = if let taken = await cancelled.value { taken } else { try await nextOffer() }
      received.insert(try await offer.accept(into: inbox).text)
    }
    #expect(received == Set(texts))
    for sender in senders { #expect(try await sender.value.isComplete) }
    far.close()
    #expect(await far.offers.first { _ in true } == nil)
  }

  @Test func updatesEndWhenTheSourceCannotBeReadAndServeAnotherAttempt() async throws {
    let scratch = try Scratch()
    let transfer = Transfer()
    let file = Resource.file(at: scratch.localPath("late"))
    async let ended = ends(transfer.updates)
    #expect(
      await outcome { try await near.send(file, to: bob, transfer: transfer) }.code == .sourceUnreadable)
    #expect(await ended)
    try scratch.write("late", "here")
    async let receipt = near.send(file, to: bob, transfer: transfer)
    let offer = try await nextOffer()
    async let last = transfer.updates.reduce(0) { $1.bytes }
    try await offer.accept { _ in }
    #expect(try await [receipt.bytes, last] == [4, 4])
  }

  @Test func theApplicationsOwnErrorIsTheCause() async throws {
    let sending = Transfer()
    let receiving = Transfer()
    async let refused = outcome { try await near.send(.text("one"), to: bob) }
    let failed = await outcome { try await nextOffer().accept(transfer: receiving) { _ in throw Mishap() } }
    #expect(failed.error?.cause is Mishap)
    #expect(await refused.code == .storage)
    #expect(await ends(receiving.updates))

    let broken = AsyncThrowingStream<Data, any Error> { $0.finish(throwing: Mishap()) }
    async let unread = outcome {
      try await near.send(.bytes(broken, named: "log"), to: bob, transfer: sending)
    }
    #expect(await outcome { try await nextOffer().accept { _ in } }.code == .sourceUnreadable)
    #expect(await unread.error?.cause is Mishap)
    #expect(await ends(sending.updates))
  }

  @Test func anOfferThatNobodyAnswersIsWithdrawn() async throws {
    let options = SendOptions(answerTimeout: .milliseconds(100))
    let transfer = Transfer()
    let unheard = await outcome {
      try await near.send(.text("one"), to: bob, options: options, transfer: transfer)
    }
    #expect(
      unheard.error == NearbyError(.timedOut, "bob did not answer the offer of \"message.txt\" in time"))
    #expect(await ends(transfer.updates))
    let scratch = try Scratch()
    try scratch.write("next", "two")
    async let next = near.send(.file(at: scratch.localPath("next")), to: bob)
    for await offer in far.offers {
      let answer = await outcome { try await offer.accept { _ in } }
      #expect((answer.error == nil) == (offer.kind == .files))
      if offer.kind == .files { break }
    }
    #expect(try await next.isComplete)
  }

  @Test func anAcceptedTransferMayOutlastTheTimeForTheAnswer() async throws {
    let limit = Duration.seconds(3)
    async let receipt = near.send(.text("slow"), to: bob, options: SendOptions(answerTimeout: limit))
    try await nextOffer().accept { _ in try await Task.sleep(for: limit) }
    #expect(try await receipt.bytes == 4)
  }

  @Test func aNameWithATabArrivesAsItsExactPath() async throws {
    let scratch = try Scratch()
    let source = URL(filePath: try scratch.write("a\tb.txt", "tab"))
    async let _ = near.send(.file(at: LocalPath(source)), to: bob)
    let offer = try await nextOffer()
    let arrival = try await offer.accept(into: Inbox(at: scratch.localPath("inbox")))
    #expect(try arrival.paths.map { try String(contentsOf: $0.url, encoding: .utf8) } == ["tab"])
    #expect(arrival.paths.first?.string?.hasSuffix("/inbox/a\tb.txt") == true)
    let shown = "\(offer); \(offer.kind); \(offer.entries); \(offer.entries[0]); \(SendOptions().compression)"
    #expect(shown == #"offer of a\tb.txt from alice; files; 1 entry; file a\tb.txt; automatic"#)
  }
}
