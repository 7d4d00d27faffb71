import Nearby
import NearbyPlatform
import NearbyWire

/// The sending side of one attempt at a transfer: offers the items, answers requests, and waits for the verdicts.
struct Sender: Sendable {
  /// What the listening and the serving task share.
  private struct Attempt {
    var isOffered: Bool = false
    var isAccepted: Bool = false
    var seat: RelaySeat?
  }

  private let items: OutgoingItems
  private let options: SendOptions
  private let transfer: Transfer
  private let attempt = Watched<Attempt>(Attempt())

  init(_ items: OutgoingItems, options: SendOptions, transfer: Transfer) {
    self.items = items
    self.options = options
    self.transfer = transfer
  }

  /// Ends as the last item does, or with an error that stands for all that were not reported.
  func run(on channel: TransferChannel) async throws -> Receipt {
    let seat: RelaySeat? = options.relay.flatMap {
      RelaySeat(in: $0, sending: items, on: channel, as: transfer)
    }
    attempt.update { $0.seat = seat }
    do {
      defer { seat?.leave() }
      try await transfer.unlessCancelled(isWhole: false) {
        try await channel.sharingPauses(of: transfer) { try await converse(on: channel) }
      }
      await channel.finish(with: nil)
    } catch {
      if transfer.isCancelled || error is Abandoned { await hearLastWords(after: error, on: channel) }
      let failure: any Error = await channel.abort(error)
      if error is Abandoned { items.settleDropped() }
      if items.unsettledCount > 0 { throw failure }
    }
    guard let outcome = items.outcome else {
      throw NearbyError(.interrupted, "the receiver left some items unanswered")
    }
    return try outcome.get()
  }

  private func converse(on channel: TransferChannel) async throws {
    // Only the listener ends without an error.
    try await withThrowingTaskGroup(of: Void.self) { group in
      defer { group.cancelAll() }
      group.addTask { try await listen(on: channel) }
      group.addTask {
        do {
          try await onBlockingThreads { try await serve(on: channel) }
        } catch is NearbyError {
          // The channel refused a write. Whatever the receiver said before it left explains why.
        }
        try await untilCancelled()
      }
      group.addTask { try await passOnWithdrawals(on: channel) }
      if let limit = options.answerTimeout {
        group.addTask { try await expectAnswer(within: limit, from: channel.peer) }
      }
      if let seat = attempt.value.seat { group.addTask { try await seat.run() } }
      try await group.next()
    }
  }

  private func serve(on channel: TransferChannel) async throws {
    let seat: RelaySeat? = attempt.value.seat
    if let seat { try await channel.send(seat.proposal) }
    try await items.offer(through: channel.send)
    attempt.update { $0.isOffered = true }
    // A task that yields a link has waited for it. The others have served one.
    try await withThrowingTaskGroup(of: LinkChannel?.self) { group in
      defer { group.cancelAll() }
      group.addTask { channel.links.first }
      while let outcome = try await group.next() {
        guard let link = outcome else { continue }
        group.addTask { try await channel.links.link(after: link) }
        group.addTask {
          do {
            try await ContentServer(items, link: link, options: options, transfer: transfer, seat: seat)
              .run { channel.links.open.count > 1 || seat?.hasCompany == true }
          } catch is NearbyError {
            // The link refused a write. The listener learns why.
          }
          return nil
        }
      }
    }
  }

  private func expectAnswer(within limit: Duration, from peer: Peer) async throws -> Never {
    let isAnswered: Void? = try await within(min(max(limit, .zero), .seconds(Int32.max))) {
      try await attempt.wait(until: \.isAccepted)
    }
    if isAnswered != nil { try await untilCancelled() }
    throw NearbyError(.timedOut, "\(peer) did not answer the offer of \"\(items.manifest.label)\" in time")
  }

  private func passOnWithdrawals(on channel: TransferChannel) async throws -> Never {
    try await attempt.wait(until: \.isOffered)
    var count: Int = 0
    while true {
      try await transfer.waitForWithdrawal(after: count)
      let withdrawals: [Transfer.Withdrawal] = transfer.withdrawals(after: count)
      count += withdrawals.count
      let drops: [ResourceMessage] = try items.drops(among: items.withdraw(withdrawals))
      // They are not awaited for long, since a receiver that has paused reads nothing.
      try await within(items.isAbandoned ? EngineLimits.lastWordTime : nil) {
        // If the channel refuses, the listener learns why.
        for drop in drops { try? await channel.send(drop) }
      }
      try items.checkWanted()
    }
  }

  /// Returns with the receipt.
  private func listen(on channel: TransferChannel) async throws {
    while true {
      let (message, link): (ResourceMessage, LinkChannel) = try await items.receive(on: channel)
      switch message {
      case .request(let request): try link.requests.add(request)
      case .trim(let offset): link.requests.trim(at: offset)
      case .links: if items.totalBytes != nil { channel.links.spread() }
      case .progress(let held):
        attempt.update { $0.isAccepted = true }
        attempt.value.seat?.hear(progress: held)
        transfer.report(bytes: held, of: items.totalBytes)
      case .relay(let message): try attempt.value.seat?.hear(message)
      case .strays(let strays):
        guard let rules = items.rules else {
          throw WireError("a receiver asked about rules that were not offered")
        }
        let answers: [Bool] = try await onBlockingThreads { try rules.exclude(strays) }
        // If the channel refuses, the next read says why.
        try? await channel.send(.excluded(answers))
      case .receipt:
        guard items.unsettledCount == 0, !items.hasFailures else { return }
        return transfer.report(bytes: items.totalBytes ?? transfer.progress.bytes, of: items.totalBytes)
      case .drop, .verdicts, .itemProgress: break
      default: throw WireError("a receiver sent a sender's message")
      }
    }
  }

  /// Giving up comes too late for what the receiver is already committing. Its last words are awaited, so
  /// that both sides agree on what arrived.
  private func hearLastWords(after error: any Error, on channel: TransferChannel) async {
    let isFetching: Bool = !channel.links.hasBranched && channel.links.first.requests.isAnswering
    guard !channel.isOver, !channel.isPausedByPeer, attempt.value.isAccepted,
      items.unsettledCount > (isFetching ? 1 : 0)
    else { return }
    let failure = TransferFailure(error)
    let code: AbortCode = transfer.isCancelled ? .cancelled : failure.abortCode ?? .interrupted
    await channel.sendEvenIfCancelled(.abort(code, reason: failure.reasonForPeer))
    _ = await Task { try await within(EngineLimits.lastWordTime) { try await listen(on: channel) } }.result
    await channel.finish(with: nil)
  }
}
