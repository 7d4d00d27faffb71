import Nearby
import NearbyPlatform
import NearbyWire

/// The receiver's side of one attempt: a completely received offer, and the channel on which to answer it.
/// `ResourceOffer` wraps it, and it can be answered only once.
///
/// This type hides the shorter wire form of an offer with one item. In that form `receipt` or `abort`
/// replaces the verdict, and the sender's `abort` replaces `drop`.
final class OfferConversation: Sendable {
  /// The state of the receiver's choice to accept or decline.
  private struct Decision {
    var isMade: Bool = false
    var isAsking: Bool = false
    /// The task that reads the channel while the offer is unanswered. Its result is the reason why the sender
    /// withdrew the offer, or nil if the task was cancelled first.
    var watch: Task<(any Error)?, Never>?
    var budget: ListBudget?
  }

  let channel: TransferChannel
  let header: OfferHeader
  let manifest: Manifest
  let items: [OfferedItem]
  /// The index in `items` of each item, by ID.
  let numbers: [ResourceID: Int]
  let queue: ItemQueue
  let sources: SourceRoster
  /// The sender's relay instructions. It is nil unless the sender has proposed relaying and the offer has
  /// files.
  let relayOrders: RelayOrders?
  private let decision: Locked<Decision>
  /// The message that ends the conversation once every item has its verdict.
  private let finalMessage = Locked<ResourceMessage>(.receipt(DeliveryReport()))
  private let isWithdrawn = Watched<Bool>(false)

  private init(
    _ channel: TransferChannel, _ header: OfferHeader, _ manifest: Manifest, _ identities: [ItemIdentity],
    _ budget: ListBudget, _ relayOrders: RelayOrders?
  ) throws {
    self.relayOrders = header.kind.isOpenEnded ? nil : relayOrders
    self.channel = channel
    self.header = header
    self.manifest = manifest
    let starts: [Int] = header.kind == .items ? manifest.roots : [0]
    let ends: [Int] = starts.dropFirst() + [manifest.count]
    let ranges = zip(starts, ends).lazy.map { start, end in start..<end }
    let kind: OfferHeader.Kind = header.kind == .items ? .files : header.kind
    items = zip(identities, ranges).map { identity, entries in
      OfferedItem(identity, kind: kind, entries: entries, of: manifest)
    }
    numbers = try Dictionary(zip(items.map(\.id), 0...)) { _, _ in
      throw WireError("two items have the same ID")
    }
    queue = ItemQueue(items)
    sources = SourceRoster(ringing: channel.links.bell)
    decision = Locked(Decision(budget: budget))
  }

  deinit { decision.withLock { $0.watch }?.cancel() }

  /// Reads the rest of an offer whose first message was `opening`. The manifest's memory counts against
  /// `pool`.
  static func read(
    from channel: TransferChannel, after opening: ResourceMessage,
    pool: ListBudget.Pool = ListBudget.strangers
  ) async throws -> OfferConversation {
    var first: ResourceMessage = opening
    var orders: RelayOrders?
    if case .relay(.proposal(let beginsDirectly)) = first {
      orders = RelayOrders(on: channel, beginsDirectly: beginsDirectly)
      first = try await channel.receive().message
    }
    guard case .offer(let header) = first else { throw WireError("a transfer must begin with an offer") }
    return try await readList(of: header, from: channel, budget: ListBudget(from: pool), orders: orders)
  }

  var totalBytes: Int64? { header.kind.isOpenEnded ? nil : manifest.totalBytes }

  // MARK: The wire's two forms

  private var isAlone: Bool { header.kind != .items }

  /// Sends a message to the sender, except that `drop` and `itemProgress` are not sent for a one-item offer.
  /// A write error is ignored: a later read throws the cause, after it has returned the content that had
  /// already arrived.
  func send(_ message: ResourceMessage) async {
    switch message {
    case .drop where isAlone, .itemProgress where isAlone: break
    default: try? await channel.send(message)
    }
  }

  /// Sends the verdicts, even from a cancelled task. The verdict of a one-item offer is instead kept as the
  /// final message.
  func send(_ verdicts: [ItemVerdict]) async {
    switch isAlone ? verdicts.first?.outcome : nil {
    case .delivered(let report): finalMessage.withLock { $0 = .receipt(report) }
    case .failed(let code, let reason): finalMessage.withLock { $0 = .abort(code, reason: reason) }
    case nil:
      for page in ItemVerdict.pages(of: verdicts) { await channel.sendEvenIfCancelled(.verdicts(page)) }
    }
  }

  /// Runs `fetch`, and stops it once every pending item has failed on either side. The call then returns
  /// normally.
  func whileWanted(_ fetch: @escaping @Sendable () async throws -> Void) async throws {
    do {
      try await race(fetch) { try await self.queue.waitUntilAllFailed() }
    } catch {
      if isAlone, channel.isOver { queue.fail(0, because: TransferFailure(error)) }
      if !queue.haveAllFailed { throw error }
    }
  }

  // MARK: Handling messages and answering

  /// Handles a message from the sender that is not part of an answer: `links`, `relay` or `drop`. Returns
  /// false for any other message.
  func handle(_ message: ResourceMessage) throws -> Bool {
    if case .links = message { return true }
    if case .relay(let order) = message, let relayOrders {
      try relayOrders.handle(order)
      return true
    }
    return try Self.noteFailure(message, from: channel, in: queue)
  }

  /// If `message` is a `drop`, marks its item as failed and returns true. Returns false for any other
  /// message.
  private static func noteFailure(
    _ message: ResourceMessage, from channel: TransferChannel, in queue: ItemQueue
  )
    throws -> Bool
  {
    guard case .drop(let number, let code, let reason) = message else { return false }
    guard queue.items.indices.contains(number) else {
      throw WireError("an item was named that was not offered")
    }
    queue.fail(number, because: TransferFailure(channel.error(code, reason: reason)))
    return true
  }

  /// Marks an item as failed, unless it has failed already. If the offer has several items, the sender is
  /// notified so that it stops sending this one.
  func fail(_ number: Int, because failure: TransferFailure) async {
    guard !queue.hasFailed(number) else { return }
    queue.fail(number, because: failure)
    await send(failure.dropping(number))
  }

  /// Waits until the sender withdraws the unanswered offer, or the task is cancelled. The sender has nothing
  /// to send before the first request, so an error or any message other than `drop` counts as a withdrawal.
  func waitUntilWithdrawn() async {
    decision.withLock { [channel, isWithdrawn, queue] decision in
      guard !decision.isMade, decision.watch == nil else { return }
      decision.watch = Task {
        let withdrawal: (any Error)? = await Self.watch(channel, noting: queue)
        isWithdrawn.set(withdrawal != nil)
        return withdrawal
      }
    }
    try? await isWithdrawn.wait { $0 }
  }

  /// Notifies the sender that the receiver is asking its user about the offer.
  func reportAsking() async {
    decision.withLock { $0.isAsking = true }
    await send(.hold(.asking))
  }

  /// Accepts the offer, runs `body` on the blocking threads, and then ends the conversation. `body` must give
  /// every item a verdict, or throw. The call throws if the offer was already answered or withdrawn. Any
  /// other error is also sent to the sender.
  func answer(transfer: Transfer, _ body: @escaping @Sendable () async throws -> Void) async throws {
    let watch: Task<(any Error)?, Never>? = try decide()
    do {
      if let withdrawal = await watch?.value { throw withdrawal }
      if decision.withLock({ $0.isAsking }) { await send(.hold(.running)) }
      try await transfer.unlessCancelled(isWhole: false) { [self] in
        let applied: Int = await applyWithdrawals(of: transfer, after: 0)
        try await alongside {
          var count: Int = applied
          while true {
            try await transfer.waitForWithdrawal(after: count)
            count = await self.applyWithdrawals(of: transfer, after: count)
          }
        } do: {
          try await channel.sharingPauses(of: transfer) { try await onBlockingThreads(body) }
        }
      }
      await channel.finish(with: finalMessage.withLock { $0 })
    } catch {
      throw await channel.fail(error)
    }
  }

  func decline(reason: String) async {
    do {
      _ = try decide()
    } catch {
      return
    }
    await channel.finish(with: .abort(.declined, reason: reason))
  }

  /// Fails the items that this side has withdrawn, skipping the first `count` withdrawals. Returns the total
  /// number of withdrawals so far.
  private func applyWithdrawals(of transfer: Transfer, after count: Int) async -> Int {
    let withdrawals: [Transfer.Withdrawal] = transfer.withdrawals(after: count)
    for withdrawal in withdrawals {
      guard let number = numbers[withdrawal.item] else { continue }
      await fail(number, because: TransferFailure(withdrawal.error))
    }
    return count + withdrawals.count
  }

  /// Marks the offer as answered, or throws if it already is. Cancels and returns the task that was watching
  /// for a withdrawal.
  private func decide() throws -> Task<(any Error)?, Never>? {
    let watch: Task<(any Error)?, Never>? = try decision.withLock { decision in
      guard !decision.isMade else { throw NearbyError(.invalidArgument, "this offer was already answered") }
      decision.isMade = true
      decision.budget = nil
      return decision.watch
    }
    watch?.cancel()
    return watch
  }

  /// Reads the channel of an unanswered offer until the sender withdraws the offer, and returns the reason.
  /// Returns nil if the task is cancelled.
  private static func watch(_ channel: TransferChannel, noting queue: ItemQueue) async -> (any Error)? {
    do {
      while try noteFailure(await channel.receive().message, from: channel, in: queue) {}
      return WireError("content arrived before the offer was accepted")
    } catch {
      return error is CancellationError ? nil : error
    }
  }

  /// Reads the manifest, and the items' IDs if the offer is shared, which follow `header` on the channel.
  private static func readList(
    of header: OfferHeader, from channel: TransferChannel, budget: ListBudget, orders: RelayOrders?
  )
    async throws -> OfferConversation
  {
    var manifest = Manifest(listsItems: header.kind == .items)
    while manifest.count < header.entryCount {
      guard case .entries(let page) = try await channel.receive().message else {
        throw WireError("an offer lists less than it announced")
      }
      try manifest.append(page: page)
      try budget.grow(to: manifest.memoryBytes)
    }
    try header.check(manifest)
    var identities: [ItemIdentity] = [ItemIdentity(id: header.id, fingerprint: header.fingerprint)]
    if header.kind == .items {
      try budget.grow(to: manifest.memoryBytes + manifest.roots.count * EngineLimits.itemBytes)
      identities = []
      while identities.count < manifest.roots.count {
        guard case .items(let page) = try await channel.receive().message,
          identities.count + page.count <= manifest.roots.count
        else { throw WireError("an offer names more or fewer items than it lists") }
        identities += page
      }
    }
    return try OfferConversation(channel, header, manifest, identities, budget, orders)
  }
}
