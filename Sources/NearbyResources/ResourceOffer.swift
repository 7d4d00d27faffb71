import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyWire

/// A resource that a peer wants to send. `Session.offers` yields the offers.
///
/// Accept or decline each offer once, at any time. Nothing is written until you accept. If an offer is
/// released without an answer, its sender gets `NearbyError.Code.interrupted`.
public struct ResourceOffer: Sendable {
  /// The type of content that an offer has.
  public struct Kind: Hashable, Sendable {
    let wire: OfferHeader.Kind

    /// An offer of files, folders and symlinks, whose sizes are known in advance.
    public static let files = Kind(wire: .files)
    /// An offer of one file whose size is known only when it ends.
    public static let stream = Kind(wire: .stream)
    /// An offer of a message for a person to read. An inbox stores it as `message.txt`.
    public static let text = Kind(wire: .text)
  }

  let incoming: OfferConversation
  var steering = ReceiverSteering()

  /// The peer that made the offer.
  public var peer: Peer { incoming.channel.peer }
  /// The transfer's ID, which stays the same when an interrupted transfer is offered again.
  public var id: ResourceID { ResourceID(value: incoming.header.id) }
  /// A label for people, with control characters escaped.
  public var name: String { incoming.manifest.label }
  /// Whether the offer has files, a stream or a text.
  public var kind: Kind { incoming.header.kind.isOpenEnded ? Kind(wire: incoming.header.kind) : .files }
  /// The size of all offered files in bytes, or nil for a stream or a text.
  public var totalBytes: Int64? { incoming.totalBytes }
  /// The files, folders and symlinks that accepting the offer would store.
  public var entries: ResourceEntries { ResourceEntries(manifest: incoming.manifest) }

  /// The offer's items, each of which is delivered or fails independently.
  package var items: [OfferedItem] { incoming.items }
  /// Whether the offer is an update, which asks that the inbox's items be changed to match the offered
  /// version.
  package var isUpdate: Bool { incoming.header.kind == .update }

  /// Stores the resource in `inbox`, resuming from what an earlier attempt left, and returns once the
  /// resource is flushed to disk. If only some items of the offer fail, they are listed in `Arrival.skipped`.
  ///
  /// Cancelling the task, like losing the connection, keeps what has arrived, and the sender's next offer
  /// resumes from there. Nothing is kept of a stream or a text. `Transfer.cancel` discards what has arrived.
  /// - Throws: `CancellationError` if the task is cancelled, and otherwise `NearbyError`. The transfer can
  ///   resume after `.connectionLost`, `.interrupted`, `.noSpace` and `.storage`. `.invalidArgument` means
  ///   that the offer was already answered.
  @discardableResult
  public func accept(
    into inbox: Inbox, options: ReceiveOptions = ReceiveOptions(), transfer: Transfer = Transfer()
  ) async throws -> Arrival {
    let outcomes = Locked<(arrivals: [Arrival], failures: [(ResourceID, NearbyError)])>(([], []))
    try await steering.attempt(at: self, into: inbox, as: transfer) {
      try await store(in: inbox, options: options, transfer: transfer) { events in
        outcomes.withLock { outcomes in
          for case .delivered(_, let arrival) in events { outcomes.arrivals.append(arrival) }
          for case .failed(let id, let error) in events { outcomes.failures.append((id, error)) }
        }
      }
      // The call throws only if no item arrived. Otherwise the failed items are listed as skipped.
      try outcomes.withLock { outcomes in
        if outcomes.arrivals.isEmpty, let (_, error) = outcomes.failures.first { throw error }
      }
    }
    let (arrivals, failures): ([Arrival], [(ResourceID, NearbyError)]) = outcomes.withLock { $0 }
    let omissions: [Omission] = failures.compactMap { id, error in
      guard let number = incoming.numbers[id] else { return nil }
      return Omission(path: entries[items[number].entries.lowerBound].path, reason: error.message)
    }
    return Arrival(joining: arrivals, failed: omissions)
  }

  /// Stores the items in `inbox`, and passes each item's progress and outcome to `report`. The sender learns
  /// an item's outcome only after `report` has returned for it. A thrown error applies to every item that was
  /// not reported.
  package func accept(
    into inbox: Inbox, options: ReceiveOptions, transfer: Transfer, report: @escaping ArrivalListener
  ) async throws {
    try await transfer.attempt {
      try await store(in: inbox, options: options, transfer: transfer, report: report)
    }
  }

  private func store(
    in inbox: Inbox, options: ReceiveOptions, transfer: Transfer, report: @escaping ArrivalListener
  ) async throws {
    let receiver = Receiver(
      offer: incoming, inbox: inbox, options: options, transfer: transfer, report: report)
    if transfer.isCancelled { _ = try? await inbox.discardPartials(items.map { ($0.id, 0) }, from: peer.id) }
    try await incoming.answer(transfer: transfer) { try await receiver.run() }
  }

  /// Passes the bytes of one file, stream or text to `write`, in order, and stores nothing. If the offer has
  /// several independent items, the first that is a single file is taken, and the others fail as interrupted.
  ///
  /// The sender waits while `write` runs, and gets its receipt when the last call has returned. The content
  /// is complete only if this method returns normally. The transfer cannot resume, even after the task is
  /// cancelled.
  /// - Throws: `NearbyError.Code.declined`, on both sides, if no item is a single file, as for a folder or a
  ///   resource of several files. `.storage`, with the original error as its `cause`, if `write` throws.
  ///   `CancellationError` if the task is cancelled.
  public func accept(
    transfer: Transfer = Transfer(), writingTo write: @escaping @Sendable (Data) async throws -> Void
  ) async throws {
    try await steering.attempt(at: self, into: nil, as: transfer) {
      try await incoming.answer(transfer: transfer) {
        try await writeFirstFile(into: write, transfer: transfer)
      }
    }
  }

  /// Passes the content of the first item that is a single file to `write`. The offer's other items fail as
  /// interrupted, so that the sender offers them again. Throws `.declined` if there is no such item.
  private func writeFirstFile(into write: @escaping @Sendable (Data) async throws -> Void, transfer: Transfer)
    async throws
  {
    let first: Int? = items.firstIndex {
      $0.entries.count == 1 && incoming.manifest[$0.entries.lowerBound].kind == .file
    }
    guard let number = first else {
      throw NearbyError(.declined, "the receiver takes only a single file or stream")
    }
    let postponement = TransferFailure(NearbyError(.interrupted, "the receiver takes one file at a time"))
    for other in items.indices where other != number { incoming.queue.fail(other, because: postponement) }
    try await incoming.whileWanted {
      let client = ContentClient(incoming, transfer: transfer)
      let writeChunk: (Chunk) async throws -> Void = { chunk in
        do {
          try await write(chunk.withBytes(of: chunk.range) { Data($0) })
        } catch {
          throw error is CancellationError ? error : TransferFailure(destination: error)
        }
      }
      client.begin([number])
      try await client.advance(by: 0)
      if items[number].totalBytes == nil {
        try await client.fetchStream(writeChunk)
      } else if !items[number].content.isEmpty {
        try await client.fetchBytes([items[number].content], writeChunk)
      }
      await client.endGroup()
    }
    if let failure = incoming.queue.failure(of: number) { throw failure }
    await incoming.send(
      items.indices.map {
        ItemVerdict($0, $0 == number ? .delivered(DeliveryReport()) : postponement.verdict)
      })
  }

  /// Declines the offer. The sender gets `NearbyError.Code.declined` with `reason` in its message. The call
  /// does nothing if the offer was already answered.
  public func decline(reason: String = "the offer was declined") async {
    await incoming.decline(reason: reason)
  }

  /// Notifies the sender that the receiver is asking its user about the offer.
  package func reportAsking() async { await incoming.reportAsking() }

  /// Answers the offer with the error `reason`, such as a full disk, after which the sender should offer it
  /// again. The call does nothing if the offer was already answered.
  package func postpone(because reason: any Error) async {
    try? await incoming.answer(transfer: Transfer()) { throw reason }
  }

  /// Waits until the sender withdraws the unanswered offer or its connection is lost. The call also returns
  /// when the task is cancelled, but not when the offer is accepted or declined.
  public func waitUntilWithdrawn() async { await incoming.waitUntilWithdrawn() }
}
