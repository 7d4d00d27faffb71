import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Guards one command's `TransferTable` with a lock, and carries out the `Work` that the table collects.
///
/// The outbox, the couriers, the receivers and the steering commands make every change through `update`. A
/// single worker then stores each batch of work, and only afterwards sends its events, notes and commands.
package final class TransferRegistry: Sendable {
  /// The objects and callbacks that the registry calls after it has stored a change to a transfer: the
  /// outbox, running sends and attempts, steering channels, couriers and the inbox. Each adds itself when it
  /// starts.
  struct Parts {
    var outbox: (any TransferOwner)?
    /// The `AttendedSend` that owns each transfer of a running `ferry send`.
    var senders: [TransferID: any TransferOwner] = [:]
    var attempts: [Int: Attempt] = [:]
    /// How the latest connection through a wormhole to each device travels.
    var routes: [DeviceID: String] = [:]
    /// For each device and direction, the steering notes that wait to be sent, in one list for each open
    /// steering channel.
    var conversations: [Flow: [Watched<[SteeringNote]>]] = [:]
    /// Tells a `DeviceQueue`'s courier whether the queue now needs a connection and has offers to send.
    var dispatch: @Sendable (QueueKey, DeviceQueue.Demand) -> Void = { _, _ in }
    /// Asks the inbox to delete the partial content of cancelled transfers.
    var discard: @Sendable ([TransferRecord]) -> Void = { _ in }
    /// Called for each transfer that has ended, after its line was added to the history.
    var announce: @Sendable (LogEntry) -> Void = { _ in }
    var notify: @Sendable (Notice) -> Void = { _ in }
  }

  let store: Store
  let records: RecordStore
  let report: @Sendable (Event) -> Void
  let parts = Locked(Parts())
  /// A counter that rises with each `update`, so that a caller can wait for a transfer to change.
  let changes = Watched(0)
  private let table: Locked<TransferTable>
  private let isWorkerDue = Locked(false)
  private let worker = TaskQueue(width: 1)
  private let alarm = Alarm()
  /// A counter that rises whenever an attempt or a connection has released its buffers.
  private let releases = Watched(0)

  init(_ home: Home, isReadOnly: Bool = false, report: @escaping @Sendable (Event) -> Void) {
    store = home.store
    records = RecordStore(in: home, isReadOnly: isReadOnly, warn: { report(.warning($0)) })
    self.report = report
    table = Locked(TransferTable(of: DeviceID(home.id), at: .now, date: FileTime.now.seconds))
    update { $0.adopt(home.store.devices) }
  }

  /// Runs `body` with the locked `TransferTable`, and schedules the writes and side effects that result.
  /// `body` must not block, and must not call `update` or `read`.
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

  /// Returns once all earlier changes have been written and acted on, even if the calling task is cancelled.
  /// It does not force the saves that were deferred with `Urgency.later`, and does not report a failed write.
  func flush() async {
    await withCheckedContinuation { done in
      worker.add {
        await self.performWork()
        done.resume()
      }
    }
  }

  /// Reads the stored pauses and the records of a scope, and adds the records that `isWanted` accepts to the
  /// `TransferTable`. A record that is loaded already stays as it is.
  ///
  /// The read runs on the same worker as the writes, so it never restores a record that has just ended.
  func load(
    _ scope: RecordStore.Scope, where isWanted: @escaping @Sendable (TransferRecord) -> Bool = { _ in true }
  ) async throws {
    try await withCheckedThrowingContinuation { (done: CheckedContinuation<Void, any Error>) in
      worker.add { [self] in
        do {
          let (stored, pauses) = try await records.read(scope)
          let wanted: [(record: TransferRecord, peer: String)] = stored.filter { isWanted($0.record) }
          update { $0.restore(wanted, pauses: pauses) }
          done.resume()
        } catch {
          done.resume(throwing: error)
        }
      }
    }
  }

  /// Runs the transfers' expiries, deferred saves and progress reports when they are due, and passes each
  /// change of the known devices to the `TransferTable`. Returns when the task is cancelled.
  @Sendable func run() async {
    await alongside {
      // The store is read again, because the list from the stream may be older than a list from a reload.
      for await _ in self.store.changes { self.update { $0.adopt(self.store.devices) } }
    } do: {
      try? await alarm.run { update { _ in } }
    }
  }

  /// Unloads all transfers because the command is stopping. Deferred saves are written, and each transfer
  /// that was shown gets an `interrupted` event.
  func close() async {
    update { $0.close() }
    await flush()
    // Most parts hold a reference to the registry, so clearing them breaks the reference cycles.
    parts.withLock { $0 = Parts() }
  }

  /// Applies a steering command, and returns once the decision is on disk. The result has the affected
  /// records as they were before. With `waits`, also waits a limited time for running transfers to stop.
  /// Throws if the decision could not be saved.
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
    try await within(KitLimits.stopTime) { [self] in
      try await changes.wait { _ in read { table in !stopping.contains { isStopping(table[$0]) } } }
    }
    await flush()
    return steered
  }

  /// Adds an offer that ended before it had a record to the history, and reports the ending.
  func log(_ status: TransferStatus, as id: TransferID, _ ending: TransferEnding) async {
    update { $0.work.tasks.append(.log(LogEntry(status: status, ending: ending, id: id))) }
    await flush()
  }

  /// Exchanges steering notes with another device, until `channel` ends or the task is cancelled.
  ///
  /// A nil `channel` means that the device does not support steering, so each cancel counts as acknowledged.
  /// Reading from the channel stops while `unreadLimit` notes wait to be sent, which bounds their memory.
  func exchangeNotes(on channel: SteeringChannel?, about flow: Flow, unreadLimit: Int = KitLimits.records)
    async throws
  {
    let unsent = Watched<[SteeringNote]>([])
    update { table in
      parts.withLock { $0.conversations[flow, default: []].append(unsent) }
      table.work.tasks += table.initialNotes(in: flow).map { .sendNote($0, flow) }
    }
    defer {
      parts.withLock { parts in
        let others: [Watched<[SteeringNote]>] = parts.conversations[flow]?.filter { $0 !== unsent } ?? []
        parts.conversations[flow] = others.isEmpty ? nil : others
      }
      update { $0.disconnect(flow) }
    }
    try await race(
      {
        while true {
          let notes: [SteeringNote] = try await unsent.take { $0.isEmpty ? nil : exchange(&$0, with: []) }
          if let channel {
            try await channel.send(notes)
            continue
          }
          let cancels: [SteeringNote] = notes.filter { $0.kind == .cancel }
          await self.applyNotes(
            cancels.map { SteeringNote(.heard, item: $0.item, version: $0.version) }, in: flow,
            answering: unsent)
        }
      },
      {
        guard let channel else { try await untilCancelled() }
        while true {
          await self.applyNotes(try await channel.receive(), in: flow, answering: unsent)
          try await unsent.wait { $0.count < unreadLimit }
        }
      })
  }

  /// Applies received notes, and queues the answers for the channel that the notes came from. Answers sent to
  /// every channel would pile up on a channel that the device never reads.
  private func applyNotes(_ notes: [SteeringNote], in flow: Flow, answering unsent: Watched<[SteeringNote]>)
    async
  {
    let answers: [SteeringNote] = update { table in
      let earlier: Int = table.work.tasks.count
      for note in notes { table.receiveNote(note, in: flow) }
      return table.work.takeNotes(after: earlier)
    }
    await flush()
    unsent.update { $0 += answers }
  }

  /// Takes the `Work` that has collected since the last call, and stores its writes in one transaction. Then
  /// runs its side effects, even if the transaction failed.
  @Sendable private func performWork() async {
    let work: Work = table.withLock { table in
      isWorkerDue.withLock { $0 = false }
      return exchange(&table.work, with: Work())
    }
    let repeats: Set<[UInt8]> = await records.save(work)
    let parts: Parts = parts.withLock { $0 }
    var notes: [Flow: [SteeringNote]] = [:]
    var discards: [TransferRecord] = []
    var forOutbox: [(TransferRecord, OwnerUpdate)] = []
    for task in work.tasks {
      switch task {
      case .report(let event): report(event)
      case .log(let entry) where entry.mayRepeat && repeats.contains(entry.key):
        // The history already had this arrival, so the transfer's events end without a second announcement.
        report(.interrupted(entry.status))
      case .log(let entry):
        entry.ending.events(of: entry.status).forEach(report)
        parts.announce(entry)
        entry.attempt.flatMap { parts.attempts[$0] }?.setOutcome(entry.ending.outcome)
      case .steer(let item, let command, let attempt): parts.attempts[attempt]?.steer(item, command)
      case .sendNote(let note, let flow): notes[flow, default: []].append(note)
      case .discard(let record): discards.append(record)
      case .updateOwner(let record, let ownerUpdate) where record.item != nil:
        forOutbox.append((record, ownerUpdate))
      case .updateOwner(let record, let ownerUpdate):
        parts.senders[record.id]?.receiveUpdates([(record, ownerUpdate)])
      case .dispatch(let queue, let demand): parts.dispatch(queue, demand)
      case .notify(let notice): parts.notify(notice)
      }
    }
    for (flow, newNotes) in notes {
      for unsent in parts.conversations[flow] ?? [] { unsent.update { $0 += newNotes } }
    }
    if !discards.isEmpty { parts.discard(discards) }
    if !forOutbox.isEmpty { parts.outbox?.receiveUpdates(forOutbox) }
  }

  // MARK: Memory

  /// Schedules the return of unused memory to the system. Call this when an attempt or a connection has
  /// ended.
  @Sendable func scheduleMemoryRelease() { releases.update { $0 += 1 } }

  /// Returns pooled buffers to the system shortly after each `scheduleMemoryRelease`, and the program's code
  /// after a longer quiet time. Either step is skipped while an attempt is running. Runs until cancelled.
  func releaseMemoryWhenIdle() async throws {
    var handled: Int = 0
    while true {
      let isDue: @Sendable (Int) -> Bool = { [handled] in $0 != handled }
      if try await within(KitLimits.idleCodeDelay, { try await self.releases.wait(until: isDue) }) == nil {
        if parts.withLock({ $0.attempts.isEmpty }) { releaseProgramCode() }
        try await releases.wait(until: isDue)
      }
      try await Task.sleep(for: KitLimits.idleMemoryDelay)
      handled = releases.value
      if parts.withLock({ $0.attempts.isEmpty }) { Buffer.releaseIdleMemory() }
    }
  }
}
