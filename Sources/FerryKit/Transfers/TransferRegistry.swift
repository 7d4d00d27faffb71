import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Looks after the source of outgoing transfers: the outbox, or a `ferry send`.
protocol TransferOwner: Sendable {
  /// The sources as they are to be offered now.
  func open(_ records: [TransferRecord]) async -> [Result<Resource, any Error>]

  /// Must not block.
  func takeBack(_ transfers: [(record: TransferRecord, handback: Handback)])
}

/// Keeps one command's `TransferTable`, and carries out the work that it gathers.
///
/// Every change goes through `update`. One task then stores each batch of work and only afterwards acts on it.
package final class TransferRegistry: Sendable {
  /// The parts of the command that the table's tasks are for. Each is set once that part runs.
  struct Parts {
    var outbox: (any TransferOwner)?
    var senders: [TransferID: any TransferOwner] = [:]
    var attempts: [Int: Attempt] = [:]
    var conversations: [Flow: [Watched<[SteeringNote]>]] = [:]
    var dispatch: @Sendable (QueueKey, DeviceQueue.Demand) -> Void = { _, _ in }
    var discard: @Sendable ([TransferRecord]) -> Void = { _ in }
    var announce: @Sendable (LogEntry) -> Void = { _ in }
    var notify: @Sendable (Notice) -> Void = { _ in }
  }

  let store: Store
  let records: RecordStore
  let report: @Sendable (Event) -> Void
  let parts = Locked(Parts())
  /// Counts the changes to the table.
  let changes = Watched(0)
  private let table: Locked<TransferTable>
  private let isWorkerDue = Locked(false)
  private let worker = TaskQueue(width: 1)
  private let alarm = Alarm()
  /// Counts the moments at which buffers were given up.
  private let releases = Watched(0)

  init(_ home: Home, isReadOnly: Bool = false, report: @escaping @Sendable (Event) -> Void) {
    store = home.store
    records = RecordStore(in: home, isReadOnly: isReadOnly, warn: { report(.warning($0)) })
    self.report = report
    table = Locked(TransferTable(of: DeviceID(home.id), at: .now, date: FileTime.now.seconds))
    update { $0.adopt(home.store.devices) }
  }

  /// `body` must not block, and must not call this again.
  @discardableResult
  func update<Result>(_ body: (TransferTable) -> Result) -> Result {
    defer { changes.update { $0 += 1 } }
    return table.withLock { table in
      table.now = .now
      table.date = FileTime.now.seconds
      let result: Result = body(table)
      table.tick()
      alarm.set(table.deadline)
      if !table.work.isEmpty, !isWorkerDue.withLock({ exchange(&$0, with: true) }) { worker.add(performWork) }
      return result
    }
  }

  func read<Result>(_ body: (TransferTable) -> Result) -> Result { table.withLock { body($0) } }

  /// Returns once all changes so far are stored and acted on, even in a cancelled task.
  func flush() async {
    await withCheckedContinuation { done in
      worker.add {
        await self.performWork()
        done.resume()
      }
    }
  }

  /// Adds the stored records that `isWanted` picks to the table, and gives it the stored pauses.
  ///
  /// It takes its turn among the writes, so that it never brings back a record that has just ended.
  func load(
    _ scope: RecordStore.Scope, where isWanted: @escaping @Sendable (TransferRecord) -> Bool = { _ in true }
  ) async throws {
    try await withCheckedThrowingContinuation { (done: CheckedContinuation<Void, any Error>) in
      worker.add { [self] in
        do {
          let (stored, pauses): ([(record: TransferRecord, peer: String)], QueuePauses) =
            try await records.read(scope)
          let wanted: [(record: TransferRecord, peer: String)] = stored.filter { isWanted($0.record) }
          update { $0.restore(wanted, pauses: pauses) }
          done.resume()
        } catch {
          done.resume(throwing: error)
        }
      }
    }
  }

  /// Keeps the table's time and its view of the known devices, until cancelled.
  @Sendable func run() async {
    await alongside {
      // A list from the stream may be older than one that `reload` has brought.
      for await _ in self.store.changes { self.update { $0.adopt(self.store.devices) } }
    } do: {
      try? await alarm.run { update { _ in } }
    }
  }

  /// Stores what is left, and gives each transfer that was shown its last event.
  func close() async {
    update { $0.close() }
    await flush()
    // Most of the parts refer back to this.
    parts.withLock { $0 = Parts() }
  }

  /// Returns the transfers that the command applied to, once it is on disk and those that were running have stopped.
  func steer(_ action: SteeringAction, _ selection: QueueSelection, waits: Bool = true) async throws
    -> [TransferRecord]
  {
    let steered: [TransferRecord] = update { $0.steer(action, selection) }
    await flush()
    try records.checkLastSave()
    let attempts: [Int: Attempt] = parts.withLock { $0.attempts }
    let isStopping: @Sendable (TransferRecord?) -> Bool = { record in
      guard let record, record.outcome == nil, record.wish != .go else { return false }
      return record.wish.isCancel || record.attempt.flatMap { attempts[$0] }?.isResumable == true
    }
    let stopping: [TransferID] = read { table in steered.map(\.id).filter { isStopping(table[$0]) } }
    guard !stopping.isEmpty, waits else { return steered }
    try await within(KitLimits.haltTime) { [self] in
      try await changes.wait { _ in read { table in !stopping.contains { isStopping(table[$0]) } } }
    }
    await flush()
    return steered
  }

  /// Records and reports an offer that ended before it became a transfer.
  func log(_ status: TransferStatus, as id: TransferID, _ ending: TransferEnding) async {
    update { $0.work.tasks.append(.log(LogEntry(status: status, ending: ending, id: id))) }
    await flush()
  }

  /// Tells the other device of this one's decisions and hears of its own, until `channel` ends.
  ///
  /// Without a channel the device cannot be told, so each cancel counts as heard. While `unreadLimit` notes wait
  /// for the device to read them, it gets to say no more.
  func converse(on channel: SteeringChannel?, about flow: Flow, unreadLimit: Int = KitLimits.records)
    async throws
  {
    let unsaid = Watched<[SteeringNote]>([])
    update { table in
      parts.withLock { $0.conversations[flow, default: []].append(unsaid) }
      table.work.tasks += table.standingNotes(in: flow).map { .say($0, flow) }
    }
    defer {
      parts.withLock { parts in
        let others: [Watched<[SteeringNote]>] = parts.conversations[flow]?.filter { $0 !== unsaid } ?? []
        parts.conversations[flow] = others.isEmpty ? nil : others
      }
      update { $0.disconnect(flow) }
    }
    try await race(
      {
        while true {
          let notes: [SteeringNote] = try await unsaid.take { $0.isEmpty ? nil : exchange(&$0, with: []) }
          guard channel == nil else {
            try await channel?.send(notes)
            continue
          }
          let cancels: [SteeringNote] = notes.filter { $0.kind == .cancel }
          await self.hear(
            cancels.map { SteeringNote(.heard, item: $0.item, version: $0.version) }, in: flow,
            answering: unsaid)
        }
      },
      {
        guard let channel else { try await untilCancelled() }
        while true {
          await self.hear(try await channel.receive(), in: flow, answering: unsaid)
          try await unsaid.wait { $0.count < unreadLimit }
        }
      })
  }

  /// The answers go only where the notes came from, or they would pile up on a channel that the device never reads.
  private func hear(_ notes: [SteeringNote], in flow: Flow, answering unsaid: Watched<[SteeringNote]>) async {
    let answers: [SteeringNote] = update { table in
      let earlier: Int = table.work.tasks.count
      for note in notes { table.hear(note, in: flow) }
      return table.work.takeNotes(after: earlier)
    }
    await flush()
    unsaid.update { $0 += answers }
  }

  @Sendable private func performWork() async {
    let work: Work = table.withLock { table in
      isWorkerDue.withLock { $0 = false }
      return exchange(&table.work, with: Work())
    }
    let repeats: Set<[UInt8]> = await records.save(work)
    let parts: Parts = parts.withLock { $0 }
    var notes: [Flow: [SteeringNote]] = [:]
    var discards: [TransferRecord] = []
    var forOutbox: [(TransferRecord, Handback)] = []
    for task in work.tasks {
      switch task {
      case .report(let event): report(event)
      case .log(let entry) where entry.mayRepeat && repeats.contains(entry.key):
        report(.interrupted(entry.status))
      case .log(let entry):
        entry.ending.events(of: entry.status).forEach(report)
        parts.announce(entry)
        entry.attempt.flatMap { parts.attempts[$0] }?.note(entry.ending.outcome)
      case .halt(let item, let halt, let attempt): parts.attempts[attempt]?.halt(item, halt)
      case .say(let note, let flow): notes[flow, default: []].append(note)
      case .discard(let record): discards.append(record)
      case .handBack(let record, let handback) where record.item != nil: forOutbox.append((record, handback))
      case .handBack(let record, let handback): parts.senders[record.id]?.takeBack([(record, handback)])
      case .dispatch(let queue, let demand): parts.dispatch(queue, demand)
      case .notify(let notice): parts.notify(notice)
      }
    }
    for (flow, said) in notes {
      for unsaid in parts.conversations[flow] ?? [] { unsaid.update { $0 += said } }
    }
    if !discards.isEmpty { parts.discard(discards) }
    if !forOutbox.isEmpty { parts.outbox?.takeBack(forOutbox) }
  }

  // MARK: Memory

  @Sendable func noteRelease() { releases.update { $0 += 1 } }

  /// Returns memory to the system whenever work has ceased, until cancelled.
  func releaseMemoryWhenIdle() async throws {
    var handled: Int = 0
    while true {
      try await releases.wait { $0 != handled }
      try await Task.sleep(for: KitLimits.idleMemoryDelay)
      handled = releases.value
      if parts.withLock({ $0.attempts.isEmpty }) { Buffer.releaseIdleMemory() }
    }
  }
}

/// Hex digits for telling things apart; no secret.
func randomName(bytes: Int) -> String {
  hexadecimal((0..<bytes).map { _ in UInt8.random(in: .min ... .max) })
}
