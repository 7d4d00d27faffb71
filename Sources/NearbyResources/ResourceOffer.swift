import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyWire

/// A resource that a peer wants to send. Nothing is written until you accept; answer once, now or later.
///
/// If an offer is dropped unanswered, its sender gets `NearbyError.Code.interrupted`.
public struct ResourceOffer: Sendable {
  /// What is offered.
  public struct Kind: Hashable, Sendable {
    let wire: OfferHeader.Kind

    /// Files, folders and links.
    public static let files = Kind(wire: .files)
    /// One file whose size is known only when it ends.
    public static let stream = Kind(wire: .stream)
    /// A message for a person to read.
    public static let text = Kind(wire: .text)
  }

  let incoming: OfferConversation
  var steering = ReceiverSteering()

  /// The sender.
  public var peer: Peer { incoming.channel.peer }
  /// The same when an interrupted transfer is offered again.
  public var id: ResourceID { ResourceID(value: incoming.header.id) }
  /// A label for people, with control characters escaped.
  public var name: String { incoming.manifest.label }
  /// What is offered.
  public var kind: Kind { incoming.header.kind.isOpenEnded ? Kind(wire: incoming.header.kind) : .files }
  /// Nil for a stream or a text.
  public var totalBytes: Int64? { incoming.totalBytes }
  /// Every item that accepting would store.
  public var entries: ResourceEntries { ResourceEntries(manifest: incoming.manifest) }

  /// The parts that arrive, or fail, each by itself.
  package var items: [OfferedItem] { incoming.items }
  /// Whether it asks that what the inbox holds become this version.
  package var isUpdate: Bool { incoming.header.kind == .update }

  /// Stores the resource, continuing from whatever an earlier attempt left, and returns once it is on disk.
  ///
  /// Cancelling the task, like a lost link, keeps what has arrived; the sender's next offer resumes it.
  /// - Throws: `NearbyError`, or `CancellationError` if the task is cancelled.
  @discardableResult
  public func accept(
    into inbox: Inbox, options: ReceiveOptions = ReceiveOptions(), transfer: Transfer = Transfer()
  ) async throws -> Arrival {
    let heard = Locked<(arrivals: [Arrival], failures: [(ResourceID, NearbyError)])>(([], []))
    try await steering.attempt(at: self, into: inbox, as: transfer) {
      try await store(in: inbox, options: options, transfer: transfer) { events in
        heard.withLock { heard in
          for case .delivered(_, let arrival) in events { heard.arrivals.append(arrival) }
          for case .failed(let id, let error) in events { heard.failures.append((id, error)) }
        }
      }
      if let (_, error) = heard.withLock({ $0.arrivals.isEmpty ? $0.failures.first : nil }) { throw error }
    }
    let (arrivals, failures): ([Arrival], [(ResourceID, NearbyError)]) = heard.withLock { $0 }
    let omissions: [Omission] = failures.compactMap { id, error in
      incoming.numbers[id].map {
        Omission(path: entries[items[$0].entries.lowerBound].path, reason: error.message)
      }
    }
    return Arrival(joining: arrivals, failed: omissions)
  }

  /// Stores the items. The sender is told how an item ended only once `report` has returned for it. An error
  /// stands for all that were not reported.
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

  /// Hands the bytes of one file, stream or text to `write`, in order, and stores nothing.
  ///
  /// The sender waits while `write` does, and gets its receipt when the last call has returned. The
  /// content is whole only if this method returns; it cannot be resumed.
  /// - Throws: `NearbyError.Code.declined`, on both sides, if the offer has a folder or several files;
  ///   `.storage`, with that error as its `cause`, if `write` throws.
  public func accept(
    transfer: Transfer = Transfer(), writingTo write: @escaping @Sendable (Data) async throws -> Void
  ) async throws {
    try await steering.attempt(at: self, into: nil, as: transfer) {
      try await incoming.answer(transfer: transfer) {
        try await pourFirstFile(into: write, transfer: transfer)
      }
    }
  }

  private func pourFirstFile(into write: @escaping @Sendable (Data) async throws -> Void, transfer: Transfer)
    async throws
  {
    let first: Int? = items.firstIndex {
      $0.entries.count == 1 && incoming.manifest[$0.entries.lowerBound].kind == .file
    }
    guard let number = first else {
      throw NearbyError(.declined, "the receiver takes only a single file or stream")
    }
    let putOff = TransferFailure(NearbyError(.interrupted, "the receiver takes one file at a time"))
    for other in items.indices where other != number { incoming.queue.drop(other, because: putOff) }
    try await incoming.whileWanted {
      let client = ContentClient(incoming, transfer: transfer)
      let pass: (Chunk) async throws -> Void = { chunk in
        do {
          try await write(chunk.withBytes(of: chunk.range) { Data($0) })
        } catch {
          throw error is CancellationError ? error : TransferFailure(destination: error)
        }
      }
      client.begin([number])
      try await client.advance(by: 0)
      if items[number].totalBytes == nil {
        try await client.fetchStream(pass)
      } else if !items[number].content.isEmpty {
        try await client.fetchBytes([items[number].content], pass)
      }
      await client.endGroup()
    }
    if let failure = incoming.queue.failure(of: number) { throw failure }
    await incoming.tell(
      items.indices.map { ItemVerdict($0, $0 == number ? .delivered(DeliveryReport()) : putOff.verdict) })
  }

  /// Refuses the offer. The sender gets `NearbyError.Code.declined` with `reason` in its message.
  public func decline(reason: String = "the offer was declined") async {
    await incoming.decline(reason: reason)
  }

  /// Tells the sender that a person is being asked.
  package func tellAsking() async { await incoming.tellAsking() }

  /// Tells the sender why it should offer this again later.
  package func postpone(because reason: any Error) async {
    try? await incoming.answer(transfer: Transfer()) { throw reason }
  }

  /// Returns if the sender gives up before the offer is answered, or when the task is cancelled.
  public func waitUntilWithdrawn() async { await incoming.waitUntilWithdrawn() }
}
