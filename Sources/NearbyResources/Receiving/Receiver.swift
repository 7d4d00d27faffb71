import Nearby
import NearbyPlatform
import NearbyWire

/// Delivers each item of an accepted offer into the inbox exactly once. `ResourceOffer.accept` runs it, and
/// it must run on the blocking threads.
///
/// The guarantee depends on this order: stage, verify, flush, inspect, record `committing`, move into place,
/// flush, record `delivered`, and only then send the verdict. A `Fetcher` stages the next items meanwhile,
/// and all items that are ready share one commit.
struct Receiver: Sendable {
  /// The outcome of one item, as a verdict for the sender and as an event for the local listener.
  private struct Ending {
    let number: Int
    let verdict: ItemVerdict.Outcome
    let event: ItemEvent<Arrival>
  }

  let offer: OfferConversation
  let inbox: Inbox
  let options: ReceiveOptions
  let transfer: Transfer
  let report: ArrivalListener
  /// The naming decisions that all commits of this offer share, so that its files are grouped by stem only
  /// once.
  let memory = Locked(Placement.Memory())

  /// Receives the offer, and returns once every item's outcome has been reported. A thrown error applies to
  /// every item that was not reported.
  func run() async throws {
    guard offer.header.kind != .update || (options.allowsUpdate && options.trustsSender) else {
      throw NearbyError(.declined, "it takes no updates from this device")
    }
    let records = ItemRecords(offer, in: inbox)
    try await inbox.claims.holding(records.keys, for: offer) { claim in
      defer { offer.queue.clear() }
      do {
        let folder: Directory = try inbox.openFolder()
        guard let relay = RelayParticipant(in: offer, into: folder, options: options, transfer: transfer)
        else {
          try await receive(records, into: folder, claim: claim, stock: nil)
          return
        }
        try await relay.takingPart { try await receive(records, into: folder, claim: claim, stock: $0) }
      } catch {
        release(
          records.unsettled.map { ($0, offer.queue.failure(of: $0) ?? TransferFailure(error)) }, records)
        records.removeEmptiedAreas()
        throw error
      }
    }
  }

  /// Commits items and reports their outcomes until all have ended, while a `Fetcher` stages them in
  /// parallel.
  private func receive(
    _ records: ItemRecords, into folder: Directory, claim: Claims.Claim, stock: RelayStock?
  ) async throws {
    let plan: ItemRecords.Plan = try records.begin()
    let repeats: [Ending] = plan.delivered.map { repeated($0.number, $0.report, in: folder) }
    try await recover(plan.committing, records)
    offer.queue.schedule(plan.wanted, isSmall: records.isSmall)
    try await interruptible {
      var endings: [Ending] = repeats
      var rounds: [Int: Int] = [:]
      while true {
        stock?.remove(endings.map { offer.items[$0.number] })
        inbox.claims.release(endings.map { records.keys[$0.number] }, from: claim)
        await announce(endings)
        guard let next = try await commitReadyItems(records, stock: stock, rounds: &rounds) else { break }
        endings = next
      }
      if let total = offer.totalBytes, !offer.queue.hasFailures { transfer.report(bytes: total, of: total) }
    } by: {
      try await offer.whileWanted { try await Fetcher(for: self, records: records, stock: stock).run() }
      offer.queue.handOverUnfinished()
      try await untilCancelled()
    }
  }

  /// Queues the items whose commit a crash interrupted, to be committed again. An item whose staging area is
  /// gone is fetched again instead.
  private func recover(_ numbers: [Int], _ records: ItemRecords) async throws {
    var found: [(number: Int, candidate: Commit.Candidate?)] = []
    var lost: [Int] = []
    for number in numbers {
      do {
        if let candidate = try records.recover(number) {
          found.append((number, candidate))
        } else {
          lost.append(number)
        }
      } catch {
        await offer.fail(number, because: TransferFailure(error))
        found.append((number, nil))
      }
    }
    try records.restart(lost)
    offer.queue.handOver(found)
    offer.queue.schedule(lost, isSmall: records.isSmall)
  }

  /// Waits for items that are staged or have failed, commits the staged items, and returns the outcomes.
  /// Returns nil once every item has its verdict.
  ///
  /// `rounds` counts, for each item, how often another program was found to have changed its staged files.
  private func commitReadyItems(_ records: ItemRecords, stock: RelayStock?, rounds: inout [Int: Int])
    async throws -> [Ending]?
  {
    let ready: [ItemQueue.Ready] = try await offer.queue.takeReady()
    guard !ready.isEmpty else { return nil }
    var staged: [(number: Int, candidate: Commit.Candidate)] = []
    var failures: [(number: Int, failure: TransferFailure)] = []
    for item in ready {
      switch item {
      case .staged(let number, let candidate): staged.append((number, candidate))
      case .failed(let number, let failure): failures.append((number, failure))
      }
    }
    try await stock?.release(staged.map { offer.items[$0.number] })
    let outcomes: [Commit.Outcome] = try Commit(inbox: inbox, options: options, memory: memory).run(
      staged.map(\.candidate)
    ) { positions in
      try records.noteCommitting(positions.map { (staged[$0].number, staged[$0].candidate.report) })
    }
    var endings: [Ending] = []
    var receipts: [(number: Int, report: DeliveryReport)] = []
    var disturbed: [Int] = []
    for ((number, candidate), outcome) in zip(staged, outcomes) {
      switch outcome {
      case .delivered(let arrival, let report):
        let receipt: DeliveryReport = options.trustsSender ? report : report.withoutInboxContents
        receipts.append((number, receipt))
        let event: ItemEvent<Arrival> = self.event(for: arrival, of: number, from: candidate.tree)
        endings.append(Ending(number: number, verdict: .delivered(receipt), event: event))
      case .disturbed: disturbed.append(number)
      case .failed(let error): failures.append((number, TransferFailure(error)))
      }
    }
    records.noteDelivered(receipts)
    try fetchAgain(disturbed, records, rounds: &rounds)
    endings += endAsFailed(failures, records)
    records.removeEmptiedAreas()
    return endings
  }

  /// Queues for another fetch the items whose staged files another program has changed. An item fails instead
  /// if that has happened too often, or if it is a stream or a text.
  private func fetchAgain(_ numbers: [Int], _ records: ItemRecords, rounds: inout [Int: Int]) throws {
    try records.restart(numbers)
    for number in numbers {
      rounds[number, default: 0] += 1
      guard rounds[number] == EngineLimits.stagingRounds || offer.header.kind.isOpenEnded else { continue }
      offer.queue.fail(number, because: TransferFailure(NearbyError.stagingDisturbed))
    }
    offer.queue.schedule(numbers, isSmall: records.isSmall)
  }

  /// Ends this attempt's work on items that were not delivered. Their partial data is discarded after a
  /// cancel, a decline or a protocol violation, and for a stream or a text. Otherwise a later offer can
  /// resume a large item.
  private func release(_ failures: [(number: Int, failure: TransferFailure)], _ records: ItemRecords) {
    let isFinal: Bool = transfer.isCancelled || offer.header.kind.isOpenEnded
    for discards in [true, false] {
      let numbers: [Int] = failures.filter { (isFinal || $0.failure.discardsPartial) == discards }.map(
        \.number)
      records.leave(numbers, discarding: discards)
    }
  }

  /// Keeps or discards the partial data of failed items, as `release` does, and returns the verdict and the
  /// event for each.
  private func endAsFailed(_ failures: [(number: Int, failure: TransferFailure)], _ records: ItemRecords)
    -> [Ending]
  {
    release(failures, records)
    return failures.map { number, failure in
      Ending(
        number: number, verdict: failure.verdict, event: .failed(offer.items[number].id, failure.error))
    }
  }

  /// Reports outcomes to the local listener, and then sends them to the sender as verdicts.
  private func announce(_ endings: [Ending]) async {
    guard !endings.isEmpty else { return }
    // The listener runs first, so that the sender never has a verdict that this side has not recorded. It
    // runs in its own task, because it must finish even if the attempt is cancelled.
    await Task { await onBlockingThreads { await report(endings.map(\.event)) } }.value
    await offer.send(endings.map { ItemVerdict($0.number, $0.verdict) })
    offer.queue.noteSettled(endings.map(\.number))
  }

  private func event(for placed: Arrival, of number: Int, from tree: StagedTree) -> ItemEvent<Arrival> {
    var arrival: Arrival = placed
    arrival.bytes = offer.items[number].totalBytes ?? tree.findings.withLock { $0.stream?.size } ?? 0
    arrival.text = tree.findings.withLock { $0.text }
    return .delivered(offer.items[number].id, arrival)
  }

  /// Returns the outcome of an item that an earlier attempt delivered, with the stored `receipt`.
  private func repeated(_ number: Int, _ receipt: DeliveryReport, in folder: Directory) -> Ending {
    let item: OfferedItem = offer.items[number]
    let roots: [Int] = offer.manifest.roots(in: item.entries)
    var placings = FileList.Placings()
    for root in roots { placings.names[root] = folder.earlierName(of: root, in: offer.manifest) }
    let arrival = Arrival(
      paths: roots.compactMap { placings.names[$0] }.map { inbox.path.appending($0) },
      bytes: item.totalBytes ?? 0, report: receipt,
      files: receipt.files(item.entries, of: offer.manifest, in: inbox.path, placings: placings),
      isRepeat: true)
    return Ending(number: number, verdict: .delivered(receipt), event: .delivered(item.id, arrival))
  }
}
