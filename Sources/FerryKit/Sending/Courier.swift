import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Carries one `DeviceQueue`: keeps a connection to its device for as long as the queue needs one, and runs its offers.
///
/// Everything that is sent goes through a courier, whether it was dropped in the outbox or given to `ferry send`.
final class Courier: Sendable {
  /// Ends a wait for the device once nothing is left for it.
  private struct NoLongerNeeded: Error {}

  let demand = Watched(DeviceQueue.Demand())
  private let key: QueueKey
  private let service: Service
  private let registry: TransferRegistry
  private let lastWarning = Locked<String?>(nil)

  init(for key: QueueKey, in service: Service) {
    self.key = key
    self.service = service
    registry = service.transfers
  }

  /// Works until cancelled.
  @Sendable func run() async {
    while (try? await demand.wait(until: \.needsConnection)) != nil {
      do {
        try await carry()
      } catch is NoLongerNeeded {
      } catch  where !Task.isCancelled {
        registry.update { $0.fail(key, with: error) }
        await registry.flush()
        // A cancel that could not be told is tried again, but not at once.
        let left: DeviceQueue.Demand = demand.value
        if left.needsConnection {
          _ = try? await within(KitLimits.longestRetry) { try await self.demand.wait { $0 != left } }
        }
      } catch {}
    }
  }

  private var destination: Destination { registry.read { $0.destination(of: key) } }

  private func carry() async throws {
    let policy = RetryPolicy(patience: key.isAttended ? service.patience : nil, at: .now)
    var silentUntil: ContinuousClock.Instant = .now + KitLimits.silentWait
    try await retrying(under: policy) { policy in
      let connection: any DeviceConnection = try await alongside { [silentUntil] in
        try await Task.sleep(until: silentUntil)
        self.registry.update { $0.noteAbsence($0.queue(self.key).absence, of: self.key) }
      } do: { [deadline = policy.deadline] in
        try await whileNeeded {
          try await self.service.connections.dial(self.destination, for: .transfer, until: deadline)
        }
      }
      let began: ContinuousClock.Instant = .now
      defer {
        silentUntil = .now + KitLimits.silentWait
        // Only a connection that has lasted earns quick retries.
        if .now - began > KitLimits.silentWait { policy.noteProgress(to: FileTime.now.seconds) }
      }
      try await serve(connection)
    } rest: { error, pause in
      if let absence = error as? Absence { note(absence, isSilent: .now < silentUntil) }
      try await whileNeeded {
        try await self.service.directory.rest(after: error, for: pause, seeking: self.destination)
      }
    }
  }

  private func whileNeeded<Value: Sendable>(_ wait: @escaping @Sendable () async throws -> Value) async throws
    -> Value
  {
    try await interruptible(wait) { [demand] in
      try await demand.wait { !$0.needsConnection }
      return NoLongerNeeded()
    }
  }

  private func note(_ absence: Absence, isSilent: Bool) {
    if !isSilent || absence.obstacle != nil { registry.update { $0.noteAbsence(absence.delay, of: key) } }
    guard !key.isAttended, let message = absence.obstacle?.message else { return }
    if lastWarning.withLock({ exchange(&$0, with: message) }) != message {
      registry.report(.warning(message))
    }
  }

  /// Returns once the connection has lain idle, and throws if it breaks.
  private func serve(_ connection: any DeviceConnection) async throws {
    // A device that was named by its ID has had no name until now.
    let device: Device = registry.store.device(key.device, calling: connection.device.name)
    registry.report(.detail("connected to \(device.label) at \(connection.address ?? "its address")"))
    registry.update { table in
      table.introduce(device)
      table.noteAbsence(nil, of: key)
    }
    defer {
      connection.close()
      registry.update { $0.queue(key).absence = .deviceAway }
      registry.noteRelease()
    }
    let attempts = TaskQueue()
    try await attempts.stopping {
      if let address = connection.address {
        attempts.add { await self.service.directory.remember(address, of: self.key.device) }
      }
      let isIdle: Bool = try await race(
        { try await self.dispatch(on: connection, in: attempts) },
        {
          try? await self.registry.converse(
            on: connection.device.id.abilities.steers ? try await connection.openSteering() : nil,
            about: Flow(device: self.key.device, direction: .outgoing))
          try await untilCancelled()
        },
        {
          await connection.waitUntilOver()
          return false
        },
        {
          try await self.demand.waitUntilIdle(for: KitLimits.linger) { !$0.needsConnection }
          return true
        })
      // A receipt may have arrived just before the other side left, and not have been read yet.
      try await attempts.waitUntilIdle()
      if !isIdle { throw NearbyError(.connectionLost, "the connection to \(device.label) was lost") }
    }
  }

  private func dispatch(on connection: any DeviceConnection, in attempts: TaskQueue) async throws -> Bool {
    while true {
      registry.update { table in
        for (number, records) in table.takeOffers(from: key) {
          let attempt = Attempt(
            number, at: records.map { ($0.resource, $0.id) },
            isResumable: connection.device.id.abilities.resumes && !key.isAttended, in: registry)
          attempts.add { await self.send(records, as: attempt, on: connection) }
        }
      }
      try await demand.claim { exchange(&$0.hasOffers, with: false) }
    }
  }

  private func send(_ records: [TransferRecord], as attempt: Attempt, on connection: any DeviceConnection)
    async
  {
    defer { registry.update { $0.endOffer(of: records.count, from: key) } }
    // A new ID must be on disk before the other device hears of it.
    await registry.flush()
    let owner: (any TransferOwner)? = registry.parts.withLock { $0.senders[records[0].id] ?? $0.outbox }
    var items: [Resource] = []
    var failures: [(ResourceID, TransferChange)] = []
    for (record, source) in zip(records, await owner?.open(records) ?? []) {
      do {
        var item: Resource = try attempt.withdrawal(of: record.resource).map { throw $0 } ?? source.get()
        item.id = record.resource
        item.version = record.version
        items.append(item)
      } catch {
        failures.append((record.resource, .stopped(error)))
      }
    }
    attempt.settle(failures)
    guard !items.isEmpty else { return await attempt.finish() }
    let sources = Dictionary(items.lazy.map { ($0.id, $0) }) { first, _ in first }
    do {
      try await attempt.watching(
        unbegunAs: connection.device.id.abilities.reportsAsking ? .slowToBegin : .awaitingConsent
      ) {
        try await connection.send(items, options: service.sendOptions.withLock { $0 }, as: attempt) {
          results in
          attempt.settle(results.map { id, result in (id, TransferChange(result, of: sources[id])) })
        }
      }
      await attempt.finish()
    } catch {
      await attempt.finish(after: error)
    }
  }
}

extension TransferChange {
  fileprivate init(_ result: Result<Receipt, any Error>, of source: Resource?) {
    switch result {
    case .success(var receipt):
      receipt.source = source
      // Pipes and sockets hold no bytes, so leaving them out loses nothing.
      let isWhole: Bool =
        source?.tree.map { !$0.hasUnreadableItems && receipt.skipped.count <= $0.leftOut.count } ?? true
      let hold: String? = receipt.skipped.last.map {
        "delivered in part: \"\($0.path)\" was skipped because \($0.reason)"
      }
      self = .ended(.delivered(receipt), hold: isWhole ? nil : hold)
    case .failure(let error):
      self = .stopped(error)
    }
  }
}

extension Watched {
  /// Returns once `isIdle` has held for `time`.
  func waitUntilIdle(for time: Duration, _ isIdle: @escaping @Sendable (Value) -> Bool) async throws {
    repeat {
      try await wait(until: isIdle)
    } while try await within(time, { try await self.wait { !isIdle($0) } }) != nil
  }
}
