import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Reads a gateway's offers, gets consent, and keeps the batches that result.
///
/// `Details` is what the gateway must remember of a batch.
final class UploadSessions<Details: Sendable>: Sendable {
  /// An offer, as a gateway has read it.
  struct Offer {
    let sender: Device
    var files: [ExpectedFile] = []
    /// A message. It counts once the files, if there are any, have arrived.
    var text: String?
    var visit: Visit?
    var isFromPage: Bool = false
    let details: Details
  }

  struct Entry {
    let batch: Batch
    let host: String
    /// Nil once the batch has ended.
    var details: Details?
  }

  private struct State {
    /// The address behind each offer being read or decided, and behind each open batch.
    var hosts: [Secret: String] = [:]
    /// How to withdraw each offer that awaits consent.
    var questions: [Secret: Task<TrackedTransfer, any Error>] = [:]
    var entries: [Entry] = []
  }

  private static var busy: Refusal { Refusal(409, "The receiver is busy with other transfers.") }

  private let inbox: InboxService
  private let rules: Batch.Rules
  private let tellCancelled: @Sendable (Entry) async -> Void
  private let state = Locked<State>(State())
  private let tasks = TaskQueue()

  /// `tellCancelled` runs after this device's user has cancelled a batch.
  init(
    _ inbox: InboxService, rules: Batch.Rules,
    tellCancelled: @escaping @Sendable (Entry) async -> Void = { _ in }
  ) {
    self.inbox = inbox
    self.rules = rules
    self.tellCancelled = tellCancelled
  }

  /// Takes an offer's body, has `read` make sense of it, asks for consent, and answers with `reply`.
  func receiveOffer(
    _ request: HTTPRequest, read: @escaping ([UInt8]) throws -> Offer,
    reply: @escaping (Batch, Offer) -> HTTPResponse
  ) throws -> HTTPAction {
    let offerID = Secret()
    var opened: Batch?
    let body = try JSONBody(of: request, limit: GatewayLimits.offerBytes) { json in
      let offer: Offer = try read(json)
      let batch: Batch = try self.open(offer, offerID: offerID, request: request)
      opened = batch
      return reply(batch, offer)
    } afterwards: {
      if let opened {
        opened.update { $0.isOfferAnswered = true }
      } else {
        self.state.withLock { $0.hosts[offerID] = nil }
      }
    }
    let host: String = request.clientHost
    try state.withLock { state in
      guard state.hosts.count < GatewayLimits.batches,
        state.hosts.values.count(where: { $0 == host }) < GatewayLimits.batchesPerAddress
      else { throw Self.busy }
      state.hosts[offerID] = host
    }
    return .receive(body)
  }

  func entry(_ id: some StringProtocol) -> Entry? {
    state.withLock { $0.entries.first { $0.batch.id.matches(id) } }
  }

  /// Withdraws the offers from `host` that still await consent.
  func withdrawOffers(from host: String) {
    let questions: [Task<TrackedTransfer, any Error>] = state.withLock { state in
      state.questions.filter { state.hosts[$0.key] == host }.map(\.value)
    }
    for question in questions { question.cancel() }
  }

  /// Ends every batch and waits until each is reported. No request may come afterwards.
  func close() async {
    for entry in state.withLock({ $0.entries }) {
      entry.batch.update { $0.ending = $0.ending ?? ($0.openCount == 0 ? .settled : .stopped) }
    }
    await tasks.finish()
  }

  private func open(_ offer: Offer, offerID: Secret, request: HTTPRequest) throws -> Batch {
    let (transfer, series): (TrackedTransfer, FileSeries) = try admit(
      offer, offerID: offerID, request: request)
    let batch = Batch(files: offer.files, as: series, rules: rules, transfer: transfer, inbox: inbox)
    let entry = Entry(batch: batch, host: request.clientHost, details: offer.details)
    state.withLock { $0.entries.append(entry) }
    tasks.add { [text = offer.text] in
      let ending: BatchLedger.Ending = await batch.conclude(text: text)
      self.retire(batch, offerID: offerID)
      if ending == .cancelledHere { await self.tellCancelled(entry) }
    }
    return batch
  }

  private func admit(_ offer: Offer, offerID: Secret, request: HTTPRequest) throws -> (
    TrackedTransfer, FileSeries
  ) {
    let files: [ExpectedFile] = offer.files
    let total: Int64 = offer.text.map { Int64($0.utf8.count) } ?? files.reduce(0) { $0 + $1.size }
    let entries = OfferedEntries(count: files.count) {
      OfferedEntry(path: LocalPath(bytes: files[$0].path.bytes), size: files[$0].size)
    }
    var incoming = IncomingOffer(
      sender: offer.sender, name: Self.name(of: files), totalBytes: total, entries: entries,
      visit: offer.visit)
    incoming.isFromPage = offer.isFromPage
    let question = Task<TrackedTransfer, any Error> { [incoming] in try await inbox.admit(incoming) }
    state.withLock { $0.questions[offerID] = question }
    defer { state.withLock { $0.questions[offerID] = nil } }
    let transfer: TrackedTransfer
    do {
      transfer = try request.wait { try await question.cancellableValue }
    } catch {
      question.cancel()
      throw (error as? NearbyError)?.code == .interrupted ? Self.busy : Refusal(403, "The receiver declined.")
    }
    do {
      let bytes: Int64 = files.isEmpty ? 0 : total
      let folder: Inbox = try request.wait { [inbox] in try await inbox.inbox(for: transfer.status.peer) }
      let series = try FileSeries(bytes: bytes, name: transfer.status.name, into: folder)
      series.expect(files.map { ($0.path, $0.size, $0.modified) })
      return (transfer, series)
    } catch {
      let (refusal, reason): (Refusal, String) = Refusal.storage(error)
      tasks.add { await transfer.fail(reason) }
      throw refusal
    }
  }

  private func retire(_ batch: Batch, offerID: Secret) {
    state.withLock { state in
      state.hosts[offerID] = nil
      if let index = state.entries.firstIndex(where: { $0.batch === batch }) {
        var entry: Entry = state.entries.remove(at: index)
        entry.details = nil
        state.entries.append(entry)
      }
      if state.entries.count(where: { $0.details == nil }) > GatewayLimits.endedBatches,
        let oldest = state.entries.firstIndex(where: { $0.details == nil })
      {
        state.entries.remove(at: oldest)
      }
    }
  }

  private static func name(of files: [ExpectedFile]) -> String {
    guard let first = files.first?.path.components.first else { return "text" }
    return transferLabel(first, itemCount: Set(files.lazy.compactMap(\.path.components.first)).count)
  }
}
