import Nearby
import NearbyPlatform
import NearbyWire

/// An offer that has arrived whole, and the channel on which to answer it.
///
/// Only this type knows that an offer of one item has a shorter form on the wire, in which a receipt or an abort
/// stands for the item's verdict, and the sender's abort for its drop.
final class OfferConversation: Sendable {
  private struct Decision {
    var isMade: Bool = false
    var isAsking: Bool = false
    /// Ends with the sender's reason for withdrawing, or with nil if it was stopped first.
    var watch: Task<(any Error)?, Never>?
    var budget: ListBudget?
  }

  let channel: TransferChannel
  let header: OfferHeader
  let manifest: Manifest
  let items: [OfferedItem]
  /// Each item's place in `items`.
  let numbers: [ResourceID: Int]
  let queue: ItemQueue
  let sources: SourceRoster
  /// Nil unless the sender has proposed that its receivers draw on each other.
  let relayOrders: RelayOrders?
  private let decision: Locked<Decision>
  /// Ends the conversation once every item is settled.
  private let lastWord = Locked<ResourceMessage>(.receipt(DeliveryReport()))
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
    items = zip(identities, zip(starts, starts.dropFirst() + [manifest.count])).map { identity, bounds in
      OfferedItem(
        identity, kind: header.kind == .items ? .files : header.kind, entries: bounds.0..<bounds.1,
        of: manifest)
    }
    numbers = try Dictionary(zip(items.map(\.id), 0...)) { _, _ in
      throw WireError("two items have the same ID")
    }
    queue = ItemQueue(items)
    sources = SourceRoster(ringing: channel.links.bell)
    decision = Locked(Decision(budget: budget))
  }

  deinit { decision.withLock { $0.watch }?.cancel() }

  /// Reads the rest of an offer. `opening` is the channel's first message.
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

  /// If the channel refuses, the next read says why, after yielding the content that had already arrived.
  func tell(_ message: ResourceMessage) async {
    switch message {
    case .drop where isAlone, .itemProgress where isAlone: break
    default: try? await channel.send(message)
    }
  }

  func tell(_ verdicts: [ItemVerdict]) async {
    switch isAlone ? verdicts.first?.outcome : nil {
    case .delivered(let report): lastWord.withLock { $0 = .receipt(report) }
    case .failed(let code, let reason): lastWord.withLock { $0 = .abort(code, reason: reason) }
    case nil:
      for page in ItemVerdict.pages(of: verdicts) { await channel.sendEvenIfCancelled(.verdicts(page)) }
    }
  }

  /// Runs `fetch`, and stops it once every item that is not settled has been given up, by either side.
  func whileWanted(_ fetch: @escaping @Sendable () async throws -> Void) async throws {
    do {
      try await race(fetch) { try await self.queue.waitUntilAbandoned() }
    } catch {
      if isAlone, channel.isOver { queue.drop(0, because: TransferFailure(error)) }
      if !queue.isAbandoned { throw error }
    }
  }

  // MARK: Talking

  /// Takes in a message of the sender's that is no part of an answer. Returns false for any other.
  func hear(_ message: ResourceMessage) throws -> Bool {
    if case .links = message { return true }
    if case .relay(let order) = message, let relayOrders {
      try relayOrders.hear(order)
      return true
    }
    return try Self.noteDrop(message, from: channel, in: queue)
  }

  /// Returns whether the message gives up an item.
  private static func noteDrop(
    _ message: ResourceMessage, from channel: TransferChannel, in queue: ItemQueue
  )
    throws -> Bool
  {
    guard case .drop(let number, let code, let reason) = message else { return false }
    guard queue.items.indices.contains(number) else {
      throw WireError("an item was named that was not offered")
    }
    queue.drop(number, because: TransferFailure(channel.error(code, reason: reason)))
    return true
  }

  /// Gives up an item, and spares the sender the rest of it.
  func drop(_ number: Int, because failure: TransferFailure) async {
    guard !queue.isDropped(number) else { return }
    queue.drop(number, because: failure)
    await tell(failure.dropping(number))
  }

  /// The sender says nothing between its offer and the first request, so anything at all is a withdrawal.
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

  func tellAsking() async {
    decision.withLock { $0.isAsking = true }
    await tell(.hold(.asking))
  }

  /// Runs `body` as the one answer to this offer, and ends the conversation. It must give every item a verdict, or throw.
  func answer(transfer: Transfer, _ body: @escaping @Sendable () async throws -> Void) async throws {
    let watch: Task<(any Error)?, Never>? = try decide()
    do {
      if let withdrawal = await watch?.value { throw withdrawal }
      if decision.withLock({ $0.isAsking }) { await tell(.hold(.running)) }
      try await transfer.unlessCancelled(isWhole: false) { [self] in
        let heeded: Int = await heedWithdrawals(of: transfer, after: 0)
        try await alongside {
          var count: Int = heeded
          while true {
            try await transfer.waitForWithdrawal(after: count)
            count = await self.heedWithdrawals(of: transfer, after: count)
          }
        } do: {
          try await channel.sharingPauses(of: transfer) { try await onBlockingThreads(body) }
        }
      }
      await channel.finish(with: lastWord.withLock { $0 })
    } catch {
      throw await channel.abort(error)
    }
  }

  func decline(reason: String) async {
    do { _ = try decide() } catch { return }
    await channel.finish(with: .abort(.declined, reason: reason))
  }

  /// Drops the items that this side's user has withdrawn. Returns how many withdrawals there have been.
  private func heedWithdrawals(of transfer: Transfer, after count: Int) async -> Int {
    let withdrawals: [Transfer.Withdrawal] = transfer.withdrawals(after: count)
    for withdrawal in withdrawals {
      guard let number = numbers[withdrawal.item] else { continue }
      await drop(number, because: TransferFailure(withdrawal.error))
    }
    return count + withdrawals.count
  }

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

  private static func watch(_ channel: TransferChannel, noting queue: ItemQueue) async -> (any Error)? {
    do {
      while try noteDrop(await channel.receive().message, from: channel, in: queue) {}
      return WireError("content arrived before the offer was accepted")
    } catch {
      return error is CancellationError ? nil : error
    }
  }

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
