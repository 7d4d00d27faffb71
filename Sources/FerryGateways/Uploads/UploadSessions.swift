import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Reads the offers of one gateway, asks for consent, and keeps the resulting batches. `WebReceiver` and
/// LocalSend's `UploadEndpoints` each own an instance, and call it from the HTTP server's threads.
///
/// Each offer holds one slot from its first byte until it is refused or its batch ends, and the slots are
/// limited in all and for each address. `Details` is the data that the gateway keeps with each batch.
final class UploadSessions<Details: Sendable>: Sendable {
  /// An offer that a gateway has parsed, in a form common to both gateways.
  struct Offer {
    let sender: Device
    var files: [ExpectedFile] = []
    /// The text that the client sends, if any. It is delivered once all of `files` have arrived.
    var text: String?
    /// The browser's visit, which may already have consent for everything that it sends.
    var visit: Visit?
    var isFromPage: Bool = false
    let details: Details
  }

  /// A running or recently ended batch, with the address of its client.
  struct Entry {
    let batch: Batch
    let host: String
    /// The gateway's data about the batch, or nil once the batch has ended.
    var details: Details?
  }

  private struct State {
    /// The client address of each offer that holds a slot, by offer ID.
    var hosts: [Secret: String] = [:]
    /// The task that waits for consent to each offer, by offer ID. Cancelling it withdraws the offer.
    var consentTasks: [Secret: Task<TrackedTransfer, any Error>] = [:]
    var batches: [Entry] = []
  }

  private static var busy: Refusal { Refusal(409, "The receiver is busy with other transfers.") }

  private let inbox: InboxService
  private let rules: Batch.Rules
  private let tellCancelled: @Sendable (Entry) async -> Void
  private let state = Locked<State>(State())
  private let tasks = TaskQueue()

  /// Creates an empty list of batches. `tellCancelled` runs after this device's user has cancelled a batch,
  /// so that the gateway can inform the sender.
  init(
    _ inbox: InboxService, rules: Batch.Rules,
    tellCancelled: @escaping @Sendable (Entry) async -> Void = { _ in }
  ) {
    self.inbox = inbox
    self.rules = rules
    self.tellCancelled = tellCancelled
  }

  /// Returns the action that handles an offer's request: it collects the JSON body, parses it with `read`,
  /// waits for consent, and responds with `reply`. Throws a `Refusal` if no slot is free.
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

  /// Returns the running or recently ended batch that has the secret `id`, or nil if there is none.
  func entry(_ id: some StringProtocol) -> Entry? {
    state.withLock { $0.batches.first { $0.batch.id.matches(id) } }
  }

  /// Withdraws the offers from `host` that still await consent.
  func withdrawOffers(from host: String) {
    let consentTasks: [Task<TrackedTransfer, any Error>] = state.withLock { state in
      state.consentTasks.filter { state.hosts[$0.key] == host }.map(\.value)
    }
    for consentTask in consentTasks { consentTask.cancel() }
  }

  /// Ends every batch, and waits until each outcome is recorded. The HTTP server must have stopped first.
  func close() async {
    for known in state.withLock({ $0.batches }) {
      known.batch.update { $0.ending = $0.ending ?? ($0.openCount == 0 ? .settled : .stopped) }
    }
    await tasks.finish()
  }

  /// Waits for consent to an offer, then creates its batch and the task that reports the batch's end.
  private func open(_ offer: Offer, offerID: Secret, request: HTTPRequest) throws -> Batch {
    let (transfer, series): (TrackedTransfer, FileSeries) = try admit(
      offer, offerID: offerID, request: request)
    let batch = Batch(files: offer.files, as: series, rules: rules, transfer: transfer, inbox: inbox)
    let known = Entry(batch: batch, host: request.clientHost, details: offer.details)
    state.withLock { $0.batches.append(known) }
    tasks.add { [text = offer.text] in
      let ending: BatchLedger.Ending = await batch.reportWhenEnded(text: text)
      self.markEnded(batch, offerID: offerID)
      if ending == .cancelledHere { await self.tellCancelled(known) }
    }
    return batch
  }

  /// Blocks until the offer is accepted, then prepares the inbox for its files. Throws a `Refusal` if the
  /// offer is declined or the inbox cannot take it.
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
    let consentTask = Task<TrackedTransfer, any Error> { [incoming] in try await inbox.admit(incoming) }
    state.withLock { $0.consentTasks[offerID] = consentTask }
    defer { state.withLock { $0.consentTasks[offerID] = nil } }
    let transfer: TrackedTransfer
    do {
      transfer = try request.wait { try await consentTask.cancellableValue }
    } catch {
      consentTask.cancel()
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

  /// Frees the slot of a batch that has ended. The latest ended batches stay listed, so that a client which
  /// missed a response can still ask for the outcome.
  private func markEnded(_ batch: Batch, offerID: Secret) {
    state.withLock { state in
      state.hosts[offerID] = nil
      if let index = state.batches.firstIndex(where: { $0.batch === batch }) {
        var known: Entry = state.batches.remove(at: index)
        known.details = nil
        state.batches.append(known)
      }
      if state.batches.count(where: { $0.details == nil }) > GatewayLimits.endedBatches,
        let oldest = state.batches.firstIndex(where: { $0.details == nil })
      {
        state.batches.remove(at: oldest)
      }
    }
  }

  private static func name(of files: [ExpectedFile]) -> String {
    guard let first = files.first?.path.components.first else { return "text" }
    return transferLabel(first, itemCount: Set(files.lazy.compactMap(\.path.components.first)).count)
  }
}
