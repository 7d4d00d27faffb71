import Nearby
import NearbyPlatform
import NearbyWire

/// The sending side of one attempt. It sends the offer, answers the receiver's requests, and waits for each
/// item's verdict.
///
/// `Session.send` creates a new value for each attempt, and calls `run` once.
struct Sender: Sendable {
  /// The state that the tasks of one attempt share.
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

  /// Runs the attempt and closes `channel`. Once every item has ended, the call returns the last item's
  /// receipt or throws its error. An error thrown earlier applies to every item that was not reported.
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
      if transfer.isCancelled || error is AllItemsFailed {
        await awaitFinalVerdicts(after: error, on: channel)
      }
      let failure: any Error = await channel.fail(error)
      if error is AllItemsFailed { items.settleFailed() }
      if items.unsettledCount > 0 { throw failure }
    }
    guard let outcome = items.outcome else {
      throw NearbyError(.interrupted, "the receiver left some items unanswered")
    }
    return try outcome.get()
  }

  /// Runs the attempt's tasks until the receipt arrives or one of the tasks throws.
  private func converse(on channel: TransferChannel) async throws {
    // Only `listen` returns normally, so the first task to end decides the result.
    try await withThrowingTaskGroup(of: Void.self) { group in
      defer { group.cancelAll() }
      group.addTask { try await listen(on: channel) }
      group.addTask {
        do {
          try await onBlockingThreads { try await serve(on: channel) }
        } catch is NearbyError {
          // A write failed. `listen` throws the cause, which may be in the receiver's last message.
        }
        try await untilCancelled()
      }
      group.addTask { try await forwardWithdrawals(on: channel) }
      if let limit = options.answerTimeout {
        group.addTask { try await expectAnswer(within: limit, from: channel.peer) }
      }
      if let seat = attempt.value.seat { group.addTask { try await seat.run() } }
      try await group.next()
    }
  }

  /// Sends the offer, and then runs a `ContentServer` for each link as it joins.
  private func serve(on channel: TransferChannel) async throws {
    let seat: RelaySeat? = attempt.value.seat
    if let seat { try await channel.send(seat.proposal) }
    try await items.offer(through: channel.send)
    attempt.update { $0.isOffered = true }
    // A child task returns either a link that has just joined, or nil when it has finished serving a link.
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
            // A write to this link failed. `listen` handles the loss of the link.
          }
          return nil
        }
      }
    }
  }

  /// Throws `.timedOut` unless the receiver accepts within `limit`. After an acceptance it waits until it is
  /// cancelled.
  private func expectAnswer(within limit: Duration, from peer: Peer) async throws -> Never {
    let isAnswered: Void? = try await within(min(max(limit, .zero), .seconds(Int32.max))) {
      try await attempt.wait(until: \.isAccepted)
    }
    if isAnswered != nil { try await untilCancelled() }
    throw NearbyError(.timedOut, "\(peer) did not answer the offer of \"\(items.manifest.label)\" in time")
  }

  /// Sends a `drop` message for each item that this side withdraws. Throws `AllItemsFailed` once no item is
  /// left.
  private func forwardWithdrawals(on channel: TransferChannel) async throws -> Never {
    try await attempt.wait(until: \.isOffered)
    var count: Int = 0
    while true {
      try await transfer.waitForWithdrawal(after: count)
      let withdrawals: [Transfer.Withdrawal] = transfer.withdrawals(after: count)
      count += withdrawals.count
      let drops: [ResourceMessage] = try items.drops(among: items.withdraw(withdrawals))
      // If no item is left, the wait is limited, because a receiver that has paused reads nothing.
      try await within(items.haveAllFailed ? EngineLimits.lastWordTime : nil) {
        // A write error is ignored, because `listen` throws the cause.
        for drop in drops { try? await channel.send(drop) }
      }
      try items.checkWanted()
    }
  }

  /// Handles the receiver's messages, and returns when its final receipt arrives.
  private func listen(on channel: TransferChannel) async throws {
    while true {
      let (message, link): (ResourceMessage, LinkChannel) = try await items.receive(on: channel)
      switch message {
      case .request(let request): try link.requests.add(request)
      case .trim(let offset): link.requests.trim(at: offset)
      case .links: if items.totalBytes != nil { channel.links.findMoreLinks() }
      case .progress(let held):
        attempt.update { $0.isAccepted = true }
        attempt.value.seat?.handle(progress: held)
        transfer.report(bytes: held, of: items.totalBytes)
      case .relay(let message): try attempt.value.seat?.handle(message)
      case .strays(let strays):
        guard let rules = items.rules else {
          throw WireError("a receiver asked about rules that were not offered")
        }
        let answers: [Bool] = try await onBlockingThreads { try rules.exclude(strays) }
        // A write error is ignored, because the next read throws the cause.
        try? await channel.send(.excluded(answers))
      case .receipt:
        guard items.unsettledCount == 0, !items.hasFailures else { return }
        transfer.report(bytes: items.totalBytes ?? transfer.progress.bytes, of: items.totalBytes)
        return
      case .drop, .verdicts, .itemProgress: break
      default: throw WireError("a receiver sent a sender's message")
      }
    }
  }

  /// Sends `abort`, and then waits briefly for verdicts. The receiver still delivers any item that it is
  /// already committing, and both sides must agree on what arrived. The call does nothing if no verdict can
  /// come, as when the offer was not accepted or the receiver has paused.
  private func awaitFinalVerdicts(after error: any Error, on channel: TransferChannel) async {
    // On a single link, an unfinished answer shows that one item is incomplete, so its verdict cannot be a
    // delivery.
    let isFetching: Bool = !channel.links.hasHadSeveralLinks && channel.links.first.requests.isAnswering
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
