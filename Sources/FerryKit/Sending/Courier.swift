import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Keeps a connection to the device of one `DeviceQueue` while the queue needs it, and sends the queue's
/// offers.
///
/// `Service` runs exactly one courier for each queue. Items from the outbox and from `ferry send` both go
/// through a courier.
final class Courier: Sendable {
  /// The error that ends dialling or a retry delay once the queue no longer needs a connection.
  private struct NoLongerNeeded: Error {}

  /// What the queue needs at present. `Service` sets the value whenever the table reports a change.
  let demand = Watched(DeviceQueue.Demand())
  private let key: QueueKey
  private let service: Service
  private let registry: TransferRegistry
  private let bluetooth: BluetoothRoute
  private let lastWarning = Locked<String?>(nil)

  init(for key: QueueKey, in service: Service) {
    self.key = key
    self.service = service
    registry = service.transfers
    bluetooth = BluetoothRoute(in: service, isAttended: key.isAttended)
  }

  /// Serves the queue whenever it needs a connection, until the task is cancelled.
  @Sendable func run() async {
    while (try? await demand.wait(until: \.needsConnection)) != nil {
      do {
        try await connectAndServe()
      } catch is NoLongerNeeded {
      } catch  where !Task.isCancelled {
        registry.update { $0.fail(key, with: error) }
        await registry.flush()
        // A cancel that could not be sent keeps the demand up, so the courier waits before it dials again.
        let remaining: DeviceQueue.Demand = demand.value
        if remaining.needsConnection {
          _ = try? await within(KitLimits.longestRetry) { try await self.demand.wait { $0 != remaining } }
        }
      } catch {}
    }
  }

  private var destination: Destination { registry.read { $0.destination(of: key) } }

  /// Dials the device and serves the connection, with retries, until a connection ends idle. The device's
  /// absence is reported only after `KitLimits.silentWait`.
  private func connectAndServe() async throws {
    let policy = RetryPolicy(patience: key.isAttended ? service.patience : nil, at: .now)
    var silentUntil: ContinuousClock.Instant = .now + KitLimits.silentWait
    try await retrying(under: policy) { policy in
      let connection: any DeviceConnection = try await alongside { [silentUntil] in
        try await Task.sleep(until: silentUntil)
        self.registry.update { $0.noteAbsence($0.queue(self.key).absence, of: self.key) }
      } do: { [deadline = policy.deadline] in
        if let faster = bluetooth.takeConnection() { return faster }
        return try await whileNeeded {
          try await self.service.connections.dial(self.destination, for: .transfer, until: deadline)
        }
      }
      let began: ContinuousClock.Instant = .now
      defer {
        silentUntil = .now + KitLimits.silentWait
        // Only a connection that lasted resets the backoff. One that breaks at once must not be redialled in
        // a loop.
        if .now - began > KitLimits.silentWait { policy.noteProgress(to: FileTime.now.seconds) }
      }
      try await serve(connection)
    } rest: { error, pause in
      if let absence = error as? DialFailure { report(absence, isSilent: .now < silentUntil) }
      try await whileNeeded {
        try await self.service.directory.waitToRetry(after: error, for: pause, seeking: self.destination)
      }
    }
  }

  /// Runs `wait`, but throws `NoLongerNeeded` as soon as the queue stops needing a connection.
  private func whileNeeded<Value: Sendable>(_ wait: @escaping @Sendable () async throws -> Value) async throws
    -> Value
  {
    try await interruptible(wait) { [demand] in
      try await demand.wait { !$0.needsConnection }
      return NoLongerNeeded()
    }
  }

  /// Shows why the device was not reached. With `isSilent`, only an absence with a specific obstacle is
  /// shown.
  private func report(_ absence: DialFailure, isSilent: Bool) {
    if !isSilent || absence.obstacle != nil { registry.update { $0.noteAbsence(absence.delay, of: key) } }
    guard !key.isAttended, let message = absence.obstacle?.message else { return }
    if lastWarning.withLock({ exchange(&$0, with: message) }) != message {
      registry.report(.warning(message))
    }
  }

  /// Sends offers and steering notes over a connection, and closes it at the end. Returns once the connection
  /// has been idle for `KitLimits.linger`, and throws if it is lost.
  private func serve(_ connection: any DeviceConnection) async throws {
    // A device that the user gave by ID has no name until it connects.
    let device: Device = registry.store.device(key.device, calling: connection.device.name)
    registry.report(.detail("connected to \(device.label) at \(connection.address ?? "its address")"))
    registry.update { table in
      table.register(device)
      table.noteAbsence(nil, of: key)
    }
    defer {
      connection.close()
      registry.update { $0.queue(key).absence = .deviceAway }
      registry.scheduleMemoryRelease()
    }
    let attempts = TaskQueue()
    try await attempts.stopping {
      if let address = connection.address {
        attempts.add { await self.service.directory.remember(address, of: self.key.device) }
      }
      if let native = connection as? NativeConnection {
        attempts.add { await self.service.home.keepSecret(of: native.peer, in: native.session) }
      }
      let isIdle: Bool = try await race(
        { try await self.dispatch(on: connection, in: attempts) },
        {
          try? await self.registry.exchangeNotes(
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
      // The attempts finish first, because a receipt may have arrived just before the connection ended.
      try await attempts.waitUntilIdle()
      if !isIdle { throw NearbyError(.connectionLost, "the connection to \(device.label) was lost") }
    }
  }

  /// Starts an attempt for each offer that the queue forms, until the task is cancelled. The method never
  /// returns, and has a result type only to take part in `race`.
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

  /// Opens the sources of one offer, sends them, and finishes the attempt.
  private func send(_ records: [TransferRecord], as attempt: Attempt, on connection: any DeviceConnection)
    async
  {
    defer { registry.update { $0.endOffer(of: records.count, from: key) } }
    // A new transfer ID must be stored before the other device receives it.
    await registry.flush()
    let owner: (any TransferOwner)? = registry.parts.withLock { $0.senders[records[0].id] ?? $0.outbox }
    var items: [Resource] = []
    var failures: [(ResourceID, TransferChange)] = []
    for (record, source) in zip(records, await owner?.open(records) ?? []) {
      do {
        if let withdrawal = attempt.withdrawal(of: record.resource) { throw withdrawal }
        var item: Resource = try source.get()
        item.id = record.resource
        item.version = record.version
        items.append(item)
      } catch {
        failures.append((record.resource, .stopped(error)))
      }
    }
    attempt.reportResults(failures)
    items = await bluetooth.admit(items, of: attempt, on: connection, to: destination)
    guard !items.isEmpty else {
      await attempt.finish()
      return
    }
    let sources = Dictionary(items.lazy.map { ($0.id, $0) }) { first, _ in first }
    do {
      try await attempt.monitoring(
        unbegunAs: connection.device.id.abilities.reportsAsking ? .slowToBegin : .awaitingConsent
      ) {
        try await connection.send(items, options: service.sendOptions.withLock { $0 }, as: attempt) {
          results in
          attempt.reportResults(results.map { id, result in (id, TransferChange(result, of: sources[id])) })
        }
      }
      await attempt.finish()
    } catch {
      await attempt.finish(after: error)
    }
  }
}

extension TransferChange {
  /// Converts the result of sending one item. A delivery that left out content holds the item in the outbox.
  fileprivate init(_ result: Result<Receipt, any Error>, of source: Resource?) {
    switch result {
    case .success(var receipt):
      receipt.source = source
      // Pipes and sockets have no content, so a delivery that left out only such entries still counts as
      // whole.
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
