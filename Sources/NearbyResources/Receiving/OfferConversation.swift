import Nearby
import NearbyPlatform
import Synchronization
import NearbyWire

/// An offer that has arrived whole, and the channel on which to answer it.
final class OfferConversation: Sendable {
  private struct Decision {
    var isMade: Bool = false
    /// Ends with the sender's reason for withdrawing, or with nil if it was stopped first.
    var watch: Task<(any Error)?, Never>?
    var budget: ListBudget?
  }

  let channel: TransferChannel
  let header: OfferHeader
  let manifest: Manifest
  /// Tells this state of the source from any other. The sender chooses its fingerprint, so the receiver
  /// adds its own digest of the list: consent to one list must not carry over to another.
  let version: [UInt8]
  private let decision: Locked<Decision>

  private init(_ channel: TransferChannel, _ header: OfferHeader, _ manifest: Manifest, _ budget: ListBudget)
  {
    self.channel = channel
    self.header = header
    self.manifest = manifest
    let stated: [UInt8] = header.fingerprint.bigEndianBytes + [header.kind.rawValue]
    version = manifest.pages.reduce(stated) { sha256($0 + $1) }
    decision = Locked(Decision(budget: budget))
  }

  deinit { decision.withLock { $0.watch }?.cancel() }

  /// A bad offer is refused here, with the reason, and never reaches the application.
  static func read(from channel: TransferChannel) async throws -> OfferConversation {
    do {
      guard let offer = try await within(EngineLimits.offerTime, { try await parse(from: channel) }) else {
        throw NearbyError(.interrupted, "the offer took too long to arrive")
      }
      return offer
    } catch {
      throw await channel.abort(error)
    }
  }

  var totalBytes: Int64? { header.kind == .files ? manifest.totalBytes : nil }

  /// The sender says nothing between its offer and the first request, so anything at all is a withdrawal.
  func waitUntilWithdrawn() async {
    let watch: Task<(any Error)?, Never>? = decision.withLock { [channel] decision in
      guard !decision.isMade else { return nil }
      decision.watch = decision.watch ?? Task { await Self.watch(channel) }
      return decision.watch
    }
    let (withdrawals, signal) = AsyncStream<Void>.makeStream()
    Task { if await watch?.value != nil { signal.finish() } }
    for await _ in withdrawals {}
    withExtendedLifetime(signal) {}
  }

  /// Runs `body` as the one answer to this offer and ends the conversation with its receipt or its error.
  func answer<Result: Sendable>(
    transfer: Transfer, _ body: @escaping @Sendable () async throws -> (Result, DeliveryReport)
  ) async throws -> Result {
    let watch: Task<(any Error)?, Never>? = try decide()
    do {
      if let withdrawal = await watch?.value { throw withdrawal }
      let (result, report): (Result, DeliveryReport) = try await transfer.unlessCancelled {
        try await onBlockingThreads(body)
      }
      await channel.finish(with: .receipt(report))
      return result
    } catch {
      throw await channel.abort(error)
    }
  }

  func decline(reason: String) async {
    do { _ = try decide() } catch { return }
    await channel.finish(with: .abort(.declined, reason: reason))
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

  private static func watch(_ channel: TransferChannel) async -> (any Error)? {
    do {
      _ = try await channel.receive()
      return WireError("content arrived before the offer was accepted")
    } catch {
      return error is CancellationError ? nil : error
    }
  }

  private static func parse(from channel: TransferChannel) async throws -> OfferConversation {
    guard case .offer(let header) = try await channel.receive().message else {
      throw WireError("a transfer must begin with an offer")
    }
    var manifest: Manifest = Manifest()
    let budget: ListBudget = ListBudget()
    while manifest.count < header.entryCount {
      guard case .entries(let page) = try await channel.receive().message else {
        throw WireError("an offer lists less than it announced")
      }
      try manifest.append(page: page)
      try budget.grow(to: manifest.memoryBytes)
    }
    try header.check(manifest)
    return OfferConversation(channel, header, manifest, budget)
  }
}

/// One offer's share of the memory that lists may take before anyone has agreed to them.
private final class ListBudget: Sendable {
  private static let used: Atomic<Int> = Atomic(0)
  private let share: Atomic<Int> = Atomic(0)

  deinit { Self.used.subtract(share.load(ordering: .relaxed), ordering: .relaxed) }

  func grow(to bytes: Int) throws {
    let needed: Int = max(bytes - EngineLimits.freeListBytes, 0)
    let more: Int = needed - share.exchange(needed, ordering: .relaxed)
    guard Self.used.add(more, ordering: .relaxed).newValue <= EngineLimits.sharedListBytes || more == 0 else {
      throw NearbyError(.interrupted, "too many large offers are waiting for an answer")
    }
  }
}
