import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Runs one transfer of `ferry send` while the user waits.
///
/// `DirectSend` creates an instance for each device. The instance queues the transfer, supplies its source to
/// the `Courier`, and decides after each attempt whether to retry. It holds the record's lock in `QueueLocks`
/// until `run` returns.
final class AttendedSend: TransferOwner {
  private let service: Service
  private let destination: Destination
  private let resource: Locked<Resource>
  /// The paths to scan again if they change during the transfer. A text or a stream has none.
  private let source: PathSource?
  /// Returns whether another attempt can read the source from its start, which is false once a stream has
  /// been read.
  private let canRepeat: @Sendable () -> Bool
  /// Whether the transfer shares the outbox's queue for the device, and so never fails because the device is
  /// absent.
  private let waitsForEver: Bool
  private let updates = Watched<[(record: TransferRecord, update: OwnerUpdate)]>([])

  /// Creates a send of `resource`, which must have been scanned already.
  init(
    _ resource: Resource, from source: PathSource? = nil, to destination: Destination, in service: Service,
    waitsForEver: Bool = false,
    canRepeat: @escaping @Sendable () -> Bool = { true }
  ) {
    self.service = service
    self.destination = destination
    self.resource = Locked(resource)
    self.source = source
    self.waitsForEver = waitsForEver
    self.canRepeat = canRepeat
  }

  func open(_ records: [TransferRecord]) -> [Result<Resource, any Error>] {
    [.success(resource.withLock { $0 })]
  }

  func receiveUpdates(_ transfers: [(record: TransferRecord, update: OwnerUpdate)]) {
    updates.update { $0 += transfers }
  }

  /// Sends the item and returns its receipt. If the task is cancelled, the record stays stored, so that
  /// running the same command again resumes the transfer.
  func run() async throws -> Receipt {
    let registry: TransferRegistry = service.transfers
    let record: TransferRecord = try await enqueue()
    let outcome: Result<Receipt, any Error>
    do {
      outcome = .success(try await deliver(record.id))
    } catch {
      if !Task.isCancelled { registry.update { $0.apply(.ended(TransferEnding(error)), to: record.id) } }
      outcome = .failure(error)
    }
    // A cancel gets a short time to reach the receiver. If it does not, a later command sends the cancel.
    _ = try? await within(KitLimits.cancelAcknowledgementTime) {
      try await registry.changes.wait { _ in registry.read { $0[record.id]?.isCancelUnacknowledged != true } }
    }
    registry.update { table in
      if let row = table.rows[record.id] { table.unload(row) }
    }
    await registry.flush()
    registry.parts.withLock { $0.senders[record.id] = nil }
    registry.records.locks.release(record.id)
    if record.order?.isQueued == true { await ControlClient(service.home).announceChange() }
    return try outcome.get()
  }

  /// Adds the transfer to its queue. Reuses the record that an earlier command left for the same source and
  /// device, if there is one.
  private func enqueue() async throws -> TransferRecord {
    let registry: TransferRegistry = service.transfers
    let flow = Flow(device: destination.device.id, direction: .outgoing)
    // A transfer to a browser can never be resumed, so it gets no key and is not stored.
    let key: String? = flow.device.abilities.givesReceipts ? source?.key : nil
    let earlier: TransferRecord? = await service.claimEarlierSend(key, in: flow)
    if earlier?.order?.isQueued == true { await ControlClient(service.home).announceChange() }
    return registry.update { table in
      table.register(destination.device)
      let origin: TransferRecord.Origin =
        key.map { .send(SendOrder(key: $0, address: destination.address)) } ?? .momentary
      var record: TransferRecord =
        earlier
        ?? table.makeRecord(of: ResourceID(), in: flow, named: resource.withLock { $0.name }, origin: origin)
      _ = registry.records.locks.claim(record.id)
      record.isAttended = true
      record.isShown = true
      record.mayBeKnown = earlier != nil
      if table.pauses.wish(for: flow.device) == .pause { record.wish = .pause }
      registry.parts.withLock { $0.senders[record.id] = self }
      let row: TransferRow = table.insert(record, saving: .now)
      row.needsOwnOffer = true
      row.queue = table.queue(
        QueueKey(device: flow.device, address: destination.address, isAttended: !waitsForEver))
      makeReady(record.id, in: table)
      guard record.wish == .pause else { return record }
      table.work.tasks.append(.report(table.event(.paused, of: row)))
      table.work.tasks.append(
        .report(.notice("It waits for `ferry resume \(record.id)`, since `ferry pause` is in force.")))
      return record
    }
  }

  private func makeReady(_ id: TransferID, in table: TransferTable) {
    let item: Resource = resource.withLock { $0 }
    let files: Int = item.tree == nil ? 1 : item.entries.fileCount()
    let size = ItemSize(bytes: item.totalBytes, entries: item.entries.count, files: files)
    table.apply(.ready(item.version, size), to: id)
  }

  /// Waits for the result of each attempt, and queues the transfer again until it is delivered or has failed.
  private func deliver(_ id: TransferID) async throws -> Receipt {
    // The courier limits how long the device may be absent. The huge patience here only selects the short
    // retry delays of an attended send.
    try await retrying(under: RetryPolicy(patience: .seconds(Int32.max), at: .now)) { policy in
      while true {
        let (record, update): (TransferRecord, OwnerUpdate) = try await updates.take {
          $0.isEmpty ? nil : $0.removeFirst()
        }
        policy.noteProgress(to: record.bytes)
        switch update {
        case .ended(.delivered(let receipt)): return receipt
        case .ended(.declined(let reason)): throw FerryError(.refused, reason)
        case .ended: throw FerryError(.failed, "\"\(record.name)\" was not delivered")
        case .stopped(let error) where FailureKind(error).isTransient && !canRepeat():
          throw FerryError(.failed, "a stream cannot be resumed, and this one broke off: \(error)")
        case .stopped(let error): throw error
        case .changed: continue
        }
      }
    } rest: { error, pause in
      if FailureKind(error) == .sourceChanged {
        guard let source else { throw error }
        service.transfers.update { $0.apply(.delayed(.note("\(error), so it is read again")), to: id) }
        let fresh: Resource = try await source.scan(after: resource.withLock { $0 })
        resource.withLock { $0 = fresh }
      } else {
        // An update from the table, such as a cancel, ends the delay early.
        try await within(pause) { try await self.updates.wait { !$0.isEmpty } }
      }
      service.transfers.update { makeReady(id, in: $0) }
    }
  }
}

extension Service {
  /// Claims and returns the open record that an earlier send with this key left for the device, if there is
  /// one. Also loads the device's unacknowledged cancels into the table, so that this command sends them.
  fileprivate func claimEarlierSend(_ key: String?, in flow: Flow) async -> TransferRecord? {
    let found = Locked<TransferRecord?>(nil)
    let scope: RecordStore.Scope = key == nil ? .unacknowledgedCancels : .sends(key: key)
    do {
      try await transfers.load(scope) { [transfers] record in
        guard record.flow == flow else { return false }
        guard record.isOpen else { return record.isCancelUnacknowledged && record.order?.isQueued != true }
        // A send that was queued from another disk at the same path must keep waiting for that disk.
        guard record.order?.absenceOfDisk == nil else { return false }
        found.withLock { if $0 == nil, transfers.records.locks.claim(record.id) { $0 = record } }
        return false
      }
    } catch {
      // This is only a warning, since a full disk must not keep the user from sending files off that disk.
      report(.warning("earlier sends cannot be resumed: \(error)"))
    }
    return found.withLock { $0 }
  }
}
