import Nearby
import NearbyPlatform
import NearbyWire

/// Takes each item of an accepted offer into the inbox exactly once. It must run on the blocking threads.
///
/// The order is the guarantee: stage, verify, flush, inspect, record `committing`, move into place, flush,
/// record `delivered`. Only then is the sender told. A `Fetcher` stages the next items meanwhile, and all
/// that are ready share one commit.
struct Receiver: Sendable {
  private struct Settlement {
    let number: Int
    let verdict: ItemVerdict.Outcome
    let event: ItemEvent<Arrival>
  }

  let offer: OfferConversation
  let inbox: Inbox
  let options: ReceiveOptions
  let transfer: Transfer
  let report: ArrivalListener
  /// Shared by the commits of one offer, so that its names are grouped only once.
  let memory = Locked(Placement.Memory())

  /// Returns once every item has been reported. An error stands for those that were not.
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
          return try await receive(records, into: folder, claim: claim, stock: nil)
        }
        try await relay.takingPart { try await receive(records, into: folder, claim: claim, stock: $0) }
      } catch {
        leave(records.unsettled.map { ($0, offer.queue.failure(of: $0) ?? TransferFailure(error)) }, records)
        records.removeEmptiedAreas()
        throw error
      }
    }
  }

  private func receive(
    _ records: ItemRecords, into folder: Directory, claim: Claims.Claim, stock: RelayStock?
  ) async throws {
    let plan: ItemRecords.Plan = try records.begin()
    let repeats: [Settlement] = plan.delivered.map { repeated($0.number, $0.report, in: folder) }
    try await recover(plan.committing, records)
    offer.queue.schedule(plan.wanted, isSmall: records.isSmall)
    try await interruptible {
      var settled: [Settlement] = repeats
      var rounds: [Int: Int] = [:]
      while true {
        stock?.remove(settled.map { offer.items[$0.number] })
        inbox.claims.release(settled.map { records.keys[$0.number] }, from: claim)
        await announce(settled)
        guard let next = try await settleReady(records, stock: stock, rounds: &rounds) else { break }
        settled = next
      }
      if let total = offer.totalBytes, !offer.queue.hasFailures { transfer.report(bytes: total, of: total) }
    } by: {
      try await offer.whileWanted { try await Fetcher(for: self, records: records, stock: stock).run() }
      offer.queue.handOverUnfinished()
      try await untilCancelled()
    }
  }

  /// Takes up the commits that a crash interrupted.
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
        await offer.drop(number, because: TransferFailure(error))
        found.append((number, nil))
      }
    }
    try records.restart(lost)
    offer.queue.handOver(found)
    offer.queue.schedule(lost, isSmall: records.isSmall)
  }

  /// Waits for items that are staged or have failed, and commits the former. Nil once every item is settled.
  ///
  /// `rounds` counts how often each item was found disturbed.
  private func settleReady(_ records: ItemRecords, stock: RelayStock?, rounds: inout [Int: Int]) async throws
    -> [Settlement]?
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
    ) {
      try records.noteCommitting($0.map { (staged[$0].number, staged[$0].candidate.report) })
    }
    var settled: [Settlement] = []
    var receipts: [(number: Int, report: DeliveryReport)] = []
    var disturbed: [Int] = []
    for ((number, candidate), outcome) in zip(staged, outcomes) {
      switch outcome {
      case .delivered(let arrival, let report):
        let receipt: DeliveryReport = options.trustsSender ? report : report.withoutInboxContents
        receipts.append((number, receipt))
        let event: ItemEvent<Arrival> = self.event(for: arrival, of: number, from: candidate.tree)
        settled.append(Settlement(number: number, verdict: .delivered(receipt), event: event))
      case .disturbed: disturbed.append(number)
      case .failed(let error): failures.append((number, TransferFailure(error)))
      }
    }
    records.noteDelivered(receipts)
    try fetchAgain(disturbed, records, rounds: &rounds)
    settled += giveUp(failures, records)
    records.removeEmptiedAreas()
    return settled
  }

  private func fetchAgain(_ numbers: [Int], _ records: ItemRecords, rounds: inout [Int: Int]) throws {
    try records.restart(numbers)
    for number in numbers {
      rounds[number, default: 0] += 1
      guard rounds[number] == EngineLimits.stagingRounds || offer.header.kind.isOpenEnded else { continue }
      offer.queue.drop(number, because: TransferFailure(NearbyError.stagingDisturbed))
    }
    offer.queue.schedule(numbers, isSmall: records.isSmall)
  }

  /// Lets go of items that did not arrive, and keeps what a later offer can resume.
  private func leave(_ failures: [(number: Int, failure: TransferFailure)], _ records: ItemRecords) {
    let isFinal: Bool = transfer.isCancelled || offer.header.kind.isOpenEnded
    for discards in [true, false] {
      let numbers: [Int] = failures.filter { (isFinal || $0.failure.discardsPartial) == discards }.map(
        \.number)
      records.leave(numbers, discarding: discards)
    }
  }

  private func giveUp(_ failures: [(number: Int, failure: TransferFailure)], _ records: ItemRecords)
    -> [Settlement]
  {
    leave(failures, records)
    return failures.map { number, failure in
      Settlement(
        number: number, verdict: failure.verdict, event: .failed(offer.items[number].id, failure.error))
    }
  }

  private func announce(_ settled: [Settlement]) async {
    guard !settled.isEmpty else { return }
    // The listener goes first, so that the sender never has a verdict of which this side keeps no record. It
    // has a task of its own, because it must finish even if the attempt is cancelled.
    await Task { await onBlockingThreads { await report(settled.map(\.event)) } }.value
    await offer.tell(settled.map { ItemVerdict($0.number, $0.verdict) })
    offer.queue.noteSettled(settled.map(\.number))
  }

  private func event(for placed: Arrival, of number: Int, from tree: StagedTree) -> ItemEvent<Arrival> {
    var arrival: Arrival = placed
    arrival.bytes = offer.items[number].totalBytes ?? tree.findings.withLock { $0.stream?.size } ?? 0
    arrival.text = tree.findings.withLock { $0.text }
    return .delivered(offer.items[number].id, arrival)
  }

  private func repeated(_ number: Int, _ receipt: DeliveryReport, in folder: Directory) -> Settlement {
    let item: OfferedItem = offer.items[number]
    let roots: [Int] = offer.manifest.roots(in: item.entries)
    var placings = FileList.Placings()
    for root in roots { placings.names[root] = folder.earlierName(of: root, in: offer.manifest) }
    let arrival = Arrival(
      paths: roots.compactMap { placings.names[$0] }.map { inbox.path.appending($0) },
      bytes: item.totalBytes ?? 0, report: receipt,
      files: receipt.files(item.entries, of: offer.manifest, in: inbox.path, placings: placings),
      isRepeat: true)
    return Settlement(number: number, verdict: .delivered(receipt), event: .delivered(item.id, arrival))
  }
}
