import Nearby
import NearbyPlatform
import NearbyWire

/// The sending side of a transfer: offers, answers requests, and waits for the receipt.
struct Sender: Sendable {
  enum Content: Sendable {
    case tree(SourceTree)
    case stream(StreamSource)
    case items(OutgoingItems)
  }

  /// What the listening and the serving task of one attempt share.
  private struct Attempt {
    var isOffered: Bool = false
    var isAccepted: Bool = false
    var request: ContentRequest?
    var isAnswering: Bool = false
    var heldBytes: Int64 = 0
  }

  private let content: Content
  private let manifest: Manifest
  private let header: OfferHeader
  private let totalBytes: Int64?
  private let options: SendOptions
  private let transfer: Transfer

  init(_ unscanned: Resource, options: SendOptions, transfer: Transfer) async throws {
    let resource: Resource = try await unscanned.scanned()
    self.options = options
    self.transfer = transfer
    totalBytes = resource.totalBytes
    let id: UInt128 = resource.id.value
    switch resource.content {
    case .tree(let tree):
      content = .tree(tree)
      manifest = tree.manifest
      header = OfferHeader(id: id, fingerprint: tree.fingerprint, kind: .files, entryCount: manifest.count)
    case .stream(let stream):
      content = .stream(stream)
      manifest = try stream.makeManifest()
      header = OfferHeader(
        id: id, fingerprint: stream.fingerprint, kind: stream.text == nil ? .stream : .text, entryCount: 1)
    case .paths:
      throw NearbyError(.invalidArgument, "\"\(resource.name)\" was not scanned")
    }
  }

  /// A sender of a shared offer, for one attempt.
  init(_ items: OutgoingItems, options: SendOptions, transfer: Transfer) {
    self.options = options
    self.transfer = transfer
    content = .items(items)
    manifest = items.manifest
    header = items.header
    totalBytes = manifest.totalBytes
  }

  /// One attempt, on one channel.
  func run(on channel: TransferChannel) async throws -> Receipt {
    let attempt: Watched<Attempt> = Watched(Attempt())
    do {
      let receipt: Receipt = try await transfer.unlessCancelled {
        try await channel.sharingPauses(of: transfer) { try await converse(on: channel, attempt) }
      }
      await channel.finish(with: nil)
      return receipt
    } catch {
      if let receipt = await receipt(despite: error, on: channel, attempt) { return receipt }
      throw await channel.abort(error)
    }
  }

  private var items: OutgoingItems? { if case .items(let items) = content { items } else { nil } }

  private func converse(on channel: TransferChannel, _ attempt: Watched<Attempt>) async throws -> Receipt {
    try await withThrowingTaskGroup(of: Receipt?.self) { group in
      defer { group.cancelAll() }
      group.addTask { try await listen(on: channel, attempt) }
      group.addTask {
        do {
          try await onBlockingThreads { try await serve(on: channel, attempt) }
        } catch is NearbyError {
          // The channel refused a write. Whatever the receiver said before it left explains why.
        }
        return nil
      }
      if let items { group.addTask { try await passOnWithdrawals(of: items, on: channel, attempt) } }
      for try await case let receipt? in group { return receipt }
      throw CancellationError()
    }
  }

  private func serve(on channel: TransferChannel, _ attempt: Watched<Attempt>) async throws {
    try await channel.send(.offer(header))
    for page in manifest.pages { try await channel.send(.entries(page)) }
    for page in items?.identities.batches(of: ResourceLimits.pageBytes / ItemIdentity.size) ?? [] {
      try await channel.send(.items(page))
    }
    attempt.update { $0.isOffered = true }
    let server: ContentServer = ContentServer(content, channel: channel, options: options, transfer: transfer)
    while true {
      let request: ContentRequest = try await attempt.take { (attempt) -> ContentRequest? in
        if attempt.request != nil { attempt.isAnswering = true }
        return attempt.request.take()
      }
      try await server.answer(request)
      attempt.update { $0.isAnswering = false }
      try await channel.send(.done)
    }
  }

  private func passOnWithdrawals(
    of items: OutgoingItems, on channel: TransferChannel, _ attempt: Watched<Attempt>
  )
    async throws -> Receipt?
  {
    try await attempt.wait(until: \.isOffered)
    var count: Int = 0
    while true {
      try await transfer.waitForWithdrawal(after: count)
      let withdrawals: [Transfer.Withdrawal] = transfer.withdrawals(after: count)
      count += withdrawals.count
      // If the channel refuses, the listener learns why.
      for message in try items.withdraw(withdrawals) { try? await channel.send(message) }
    }
  }

  private func listen(on channel: TransferChannel, _ attempt: Watched<Attempt>) async throws -> Receipt {
    while true {
      let message: ResourceMessage = try await channel.receive().message
      try items?.hear(message, on: channel)
      switch message {
      case .request(let request):
        guard attempt.update({ exchange(&$0.request, with: request) }) == nil else {
          throw WireError("a request came before the last was answered")
        }
      case .progress(let held):
        attempt.update { ($0.heldBytes, $0.isAccepted) = (held, true) }
        transfer.report(bytes: held, of: totalBytes)
      case .receipt(let report):
        let bytes: Int64 = totalBytes ?? attempt.value.heldBytes
        transfer.report(bytes: bytes, of: totalBytes)
        guard case .tree(let tree) = content else { return Receipt(report, bytes: bytes, leftOut: []) }
        return Receipt(report, bytes: bytes, leftOut: tree.leftOut)
      case .drop, .verdicts, .itemProgress:
        guard items != nil else { throw WireError("an item was named that was not offered") }
      default:
        throw WireError("a receiver sent a sender's message")
      }
    }
  }

  /// A cancellation comes too late for what the receiver is already committing. Its last words are awaited, so
  /// that both sides agree on what arrived.
  private func receipt(despite error: any Error, on channel: TransferChannel, _ attempt: Watched<Attempt>)
    async
    -> Receipt?
  {
    guard transfer.isCancelled, !channel.isOver, !channel.isPausedByPeer, attempt.value.isAccepted,
      items != nil || !attempt.value.isAnswering
    else { return nil }
    await channel.sendEvenIfCancelled(.abort(.cancelled, reason: TransferFailure(error).reasonForPeer))
    let listener: Task<Receipt?, any Error> = Task {
      try await within(EngineLimits.lastWordTime) { try await listen(on: channel, attempt) }
    }
    let receipt: Receipt? = try? await listener.value
    await channel.finish(with: nil)
    return receipt
  }
}
