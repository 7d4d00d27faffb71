import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Owns one transfer that a user waits for: enters it in the queue, and judges what comes of each attempt.
final class AttendedSend: TransferOwner {
  private let service: Service
  private let destination: Destination
  private let resource: Locked<Resource>
  /// Nil for a text or a stream.
  private let source: PathSource?
  /// Whether another attempt can start from the beginning. A stream that was read cannot.
  private let canRepeat: @Sendable () -> Bool
  /// It then takes its turn among the outbox's items, and no absence of the device ends it.
  private let waitsForEver: Bool
  private let handbacks = Watched<[(record: TransferRecord, handback: Handback)]>([])

  /// `resource` must have been scanned.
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

  func takeBack(_ transfers: [(record: TransferRecord, handback: Handback)]) {
    handbacks.update { $0 += transfers }
  }

  /// Cancelling the task leaves the transfer for the same command to resume.
  func run() async throws -> Receipt {
    let registry: TransferRegistry = service.transfers
    let record: TransferRecord = try await enter()
    let outcome: Result<Receipt, any Error>
    do {
      outcome = .success(try await deliver(record.id))
    } catch {
      if !Task.isCancelled { registry.update { $0.apply(.ended(TransferEnding(error)), to: record.id) } }
      outcome = .failure(error)
    }
    // A cancel that the receiver has not heard by then is told by a later command.
    _ = try? await within(KitLimits.tellingTime) {
      try await registry.changes.wait { _ in registry.read { $0[record.id]?.isUntold != true } }
    }
    registry.update { table in table.rows[record.id].map(table.unload) }
    await registry.flush()
    registry.parts.withLock { $0.senders[record.id] = nil }
    registry.records.locks.release(record.id)
    if record.order?.isQueued == true { await ControlClient(service.home).announceChange() }
    return try outcome.get()
  }

  /// Takes over the record that an earlier command left for this source and device, or makes one.
  private func enter() async throws -> TransferRecord {
    let registry: TransferRegistry = service.transfers
    let flow = Flow(device: destination.device.id, direction: .outgoing)
    // A later command can resume nothing with a browser.
    let key: String? = flow.device.abilities.givesReceipts ? source?.key : nil
    let earlier: TransferRecord? = await service.claimEarlierSend(key, in: flow)
    if earlier?.order?.isQueued == true { await ControlClient(service.home).announceChange() }
    return registry.update { table in
      table.introduce(destination.device)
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
      let row: TransferRow = table.enter(record, saving: .now)
      row.travelsAlone = true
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

  private func deliver(_ id: TransferID) async throws -> Receipt {
    // The courier keeps the time for which a device may be away; patience here only makes the pauses short.
    try await retrying(under: RetryPolicy(patience: .seconds(Int32.max), at: .now)) { policy in
      while true {
        let (record, handback): (TransferRecord, Handback) = try await handbacks.take {
          $0.isEmpty ? nil : $0.removeFirst()
        }
        policy.noteProgress(to: record.bytes)
        switch handback {
        case .ended(.delivered(let receipt)): return receipt
        case .ended(.declined(let reason)): throw FerryError(.refused, reason)
        case .ended: throw FerryError(.failed, "\"\(record.name)\" was not delivered")
        case .stopped(let error) where Setback(error).isPassing && !canRepeat():
          throw FerryError(.failed, "a stream cannot be resumed, and this one broke off: \(error)")
        case .stopped(let error): throw error
        case .changed: continue
        }
      }
    } rest: { error, pause in
      if Setback(error) == .sourceChanged {
        guard let source else { throw error }
        service.transfers.update { $0.apply(.delayed(.note("\(error), so it is read again")), to: id) }
        let fresh: Resource = try await source.scan(after: resource.withLock { $0 })
        resource.withLock { $0 = fresh }
      } else {
        // A cancel ends the pause.
        try await within(pause) { try await self.handbacks.wait { !$0.isEmpty } }
      }
      service.transfers.update { makeReady(id, in: $0) }
    }
  }
}

extension Service {
  /// Reads what is stored of sends to one device. Cancels that it has not heard of are told along the way.
  fileprivate func claimEarlierSend(_ key: String?, in flow: Flow) async -> TransferRecord? {
    let found = Locked<TransferRecord?>(nil)
    do {
      try await transfers.load(.sends(key: key ?? "")) { [transfers] record in
        guard record.flow == flow else { return false }
        guard record.isOpen else { return record.isUntold && record.order?.isQueued != true }
        // What was queued from another card at the same path still waits for that card.
        guard record.order?.absenceOfDisk == nil else { return false }
        found.withLock { if $0 == nil, transfers.records.locks.claim(record.id) { $0 = record } }
        return false
      }
    } catch {
      // A home on a full disk must not keep the user from moving files off it.
      report(.warning("earlier sends cannot be resumed: \(error)"))
    }
    return found.withLock { $0 }
  }
}
