import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Receives the offers of other Ferries. It has each offer admitted, creates the records and an `Attempt` for
/// its items, and passes it to the transfer engine.
///
/// `InboxService` creates it, and `InvitationRouter` calls `serve` for each connection. A receipt is sent
/// only after its item is in this device's history.
struct NativeReceiver: Sendable {
  /// The number of file descriptors that are budgeted for each offer being written, including a margin for
  /// waiting connections.
  private static let descriptorsPerOffer: Int = 64

  let service: InboxService
  let registry: TransferRegistry
  /// One ticket for each offer that is being written. Further offers wait while the descriptor budget is used
  /// up.
  let writing = Watched<Set<Int64>>([])
  /// The number of open steering channels from strangers.
  private let strangersChannels = Locked(0)

  /// Handles the offers of one connection until the sender disconnects or the connection has been idle for
  /// too long. An idle connection stays open while this device has paused any of the sender's transfers.
  @Sendable func serve(_ connection: NativeConnection) async {
    let flow = Flow(device: connection.device.id, direction: .incoming)
    let open = Watched(0)
    let isOver = Watched(false)
    await withDiscardingTaskGroup { group in
      group.addTask {
        try? await race(connection.waitUntilOver) {
          // An idle connection stays open while a transfer is paused, because the sender learns of the resume
          // through it.
          repeat {
            try await open.waitUntilIdle(for: KitLimits.idleTime) { $0 == 0 }
          } while registry.read({ $0.initialNotes(in: flow) }).contains(where: { $0.kind == .pause })
        }
        isOver.set(true)
        // Data that arrived before the sender disconnected is still written.
        try? await open.wait { $0 == 0 }
        connection.close()
      }
      for await offer in connection.session.offers(steering: { await exchangeSteering(on: $0, about: flow) })
      {
        open.update { $0 += 1 }
        group.addTask {
          await receive(offer, in: flow, isConnectionOver: isOver)
          open.update { $0 -= 1 }
        }
      }
    }
  }

  /// Exchanges pauses and cancels with the sender until `channel` closes. If strangers have too many
  /// channels, a stranger's channel is closed at once, but the stranger can still send.
  private func exchangeSteering(on channel: SteeringChannel, about flow: Flow) async {
    let isStranger: Bool = !registry.store.device(channel.peer).isTrusted
    let share: Int = isStranger ? 1 : 0
    let open: Int = strangersChannels.withLock { count in
      count += share
      return count
    }
    defer { strangersChannels.withLock { $0 -= share } }
    guard !isStranger || open <= KitLimits.steeringChannelsOfStrangers else { return }
    try? await registry.exchangeNotes(
      on: channel, about: flow, unreadLimit: isStranger ? 1 : KitLimits.records)
  }

  /// Handles one offer from start to end: applies rules and earlier steering, obtains a permit, and runs an
  /// attempt.
  private func receive(_ offer: ResourceOffer, in flow: Flow, isConnectionOver: Watched<Bool>) async {
    let refusals: [ResourceID: String] = await service.admission.screen(
      offer, from: registry.store.device(offer.peer))
    if refusals.count == offer.items.count, let reason = offer.items.first.flatMap({ refusals[$0.id] }) {
      await offer.decline(reason: reason)
      return
    }
    let items: [(item: OfferedItem, id: TransferID, wish: TransferRecord.Wish)] = registry.read { table in
      offer.items.filter { refusals[$0.id] == nil }.map { item in
        let id: TransferID = table.id(of: item.id, in: flow)
        return (item, id, table.wish(for: id, version: item.fingerprint, from: flow.device))
      }
    }
    let wanted: [(item: OfferedItem, id: TransferID)] = items.filter { $0.wish == .go }.map {
      ($0.item, $0.id)
    }
    guard !wanted.isEmpty else {
      let pause: NearbyError = registry.read { $0.sharesPauses(in: flow) } ? .pausedHere : .notReceiving
      await offer.postpone(because: items.allSatisfy(\.wish.isCancel) ? NearbyError.cancelledHere : pause)
      return
    }
    let taken: [(item: OfferedItem, id: TransferID)] = service.mode.take(from: wanted, of: offer)
    guard let first = taken.first?.id else {
      await offer.decline(
        reason: "it writes to standard output, so it takes one file or stream and no folder")
      return
    }
    let permit: Permit
    let ticket: Int64 = registry.update { $0.nextSerial() }
    defer { writing.update { _ = $0.remove(ticket) } }
    do {
      permit = try await admit(offer, as: first, in: flow)
      if let turn = service.turn { try await offer.unlessWithdrawn { try await turn.take(for: first) } }
      if offer.kind != .stream {
        try await offer.unlessWithdrawn { try await waitForDescriptors(as: ticket) }
      }
    } catch {
      service.turn?.release(from: first)
      guard let refusal = error as? FerryError else {
        await offer.postpone(because: error)
        return
      }
      // Partial data from earlier attempts at these items can never be completed, so those transfers are
      // cancelled.
      registry.update { table in
        for (_, id) in wanted where table[id]?.attempt == nil { table.apply(.cancelled(.disallowed), to: id) }
      }
      await offer.decline(reason: refusal.message)
      return
    }
    let attempt: Attempt = begin(taken, of: offer, in: flow, under: permit)
    service.turn?.assign(to: attempt)
    let coming = Set<ResourceID>(taken.map(\.item.id))
    let cancelled = Set<ResourceID>(items.filter(\.wish.isCancel).map(\.item.id))
    for item in offer.items where !coming.contains(item.id) {
      if let reason = refusals[item.id] {
        attempt.control.decline(item: item.id, because: reason)
      } else {
        attempt.steer(item.id, cancelled.contains(item.id) ? .cancel : .postpone)
      }
    }
    do {
      try await interruptible {
        try await attempt.monitoring(unbegunAs: nil) {
          try await accept(offer, startingWith: taken[0].item.id, as: attempt, under: permit)
        }
      } by: {
        // An attempt that cannot resume is paused by no longer reading, so it would not notice by itself that
        // its sender has disconnected.
        try await isConnectionOver.wait { $0 }
        try await registry.changes.wait { _ in
          !attempt.isResumable && registry.read { $0[first]?.wish == .pause }
        }
        return NearbyError.senderHasLeft
      }
      await attempt.finish()
    } catch {
      let cannotResume: Bool = offer.kind == .stream || service.mode == .standardOutput
      if cannotResume, FailureKind(error).isTransient, attempt.control.progress.hasStarted {
        attempt.reportResults([
          (taken[0].item.id, .ended(.failed("it broke off and cannot be resumed: \(error)")))
        ])
      }
      await attempt.finish(after: error)
    }
  }

  private func waitForDescriptors(as ticket: Int64) async throws {
    let most: Int = max(ThisProcess.descriptorLimit / Self.descriptorsPerOffer, 1)
    try await writing.claim { $0.count < most && $0.insert(ticket).inserted }
  }

  /// Obtains a permit for `offer`. The user is asked about the whole offer, even if this command takes only
  /// one of its items.
  private func admit(_ offer: ResourceOffer, as first: TransferID, in flow: Flow) async throws -> Permit {
    let sender: Device = registry.store.device(offer.peer)
    var incoming = IncomingOffer(
      sender: sender, name: offer.name, totalBytes: offer.totalBytes, entries: OfferedEntries(of: offer))
    incoming.isUpdate = offer.isUpdate
    if service.mode != .standardOutput, !sender.may(.offer(under: .ask)) {
      // Only items that the user was asked about count as accepted. Other items began because of trust or a
      // setting, which may have changed since.
      let asked: [ResourceID] = registry.read { table in
        offer.items.map(\.id).filter { table[table.id(of: $0, in: flow)]?.wasAsked == true }
      }
      let inbox: Inbox = try await service.inbox(for: sender)
      incoming.wasAccepted = await inbox.hasAccepted(offer, resumingOnly: Set(asked))
      if offer.isUpdate { incoming.movesAside = try await inbox.filesDisplaced(by: offer) }
    }
    return try await offer.unlessWithdrawn { [service, incoming] in
      try await service.admit(incoming, as: first, whenAsking: offer.reportAsking)
    }
  }

  /// Creates or updates the record of each item, and returns the attempt that receives the items.
  private func begin(
    _ items: [(item: OfferedItem, id: TransferID)], of offer: ResourceOffer, in flow: Flow,
    under permit: Permit
  ) -> Attempt {
    let isStored: Bool = offer.kind == .files && service.mode != .standardOutput
    return registry.update { table in
      table.register(registry.store.device(offer.peer))
      let number = Int(table.nextSerial())
      let attempt = Attempt(
        number, at: items.map { ($0.item.id, $0.id) }, isResumable: isStored && service.mode == .continuous,
        in: registry)
      for (item, id) in items {
        let incoming = IncomingItem(
          resource: item.id, version: item.fingerprint, name: item.name,
          size: ItemSize(
            bytes: item.totalBytes, entries: item.entries.count,
            files: offer.entries.fileCount(in: item.entries)))
        let stop: AttemptCommand? = table.receive(
          incoming, as: id, in: flow, attempt: number, origin: isStored ? .offer : .momentary
        ) { row in
          row.listSize = Int32(clamping: items.count)
          row.record.wasAsked = permit.hasConsent
          row.record.isShown = row.record.isShown || (permit.question == id && offer.items.count == 1)
        }
        // The user may have cancelled the item while its offer was being admitted.
        if let stop { table.work.tasks.append(.steer(item.id, stop, attempt: number)) }
        // A text counts as empty, because its size is not known yet and it has a small size limit of its own.
        table.bind(id, to: permit, size: offer.kind == .text ? 0 : item.totalBytes)
      }
      return attempt
    }
  }

  /// Receives the offer's content into standard output, a waiting `ferry receive --stdout` or the inbox, and
  /// passes progress and results to `attempt`.
  private func accept(
    _ offer: ResourceOffer, startingWith first: ResourceID, as attempt: Attempt, under permit: Permit
  )
    async throws
  {
    // A pause or a cancel that applies from the start must reach the engine before the first byte does.
    await registry.flush()
    func pass(to write: @escaping StreamClaims.Write) async throws {
      try await offer.accept(transfer: attempt.control) { data in
        try await write(data)
        attempt.advance(first, to: attempt.control.progress.bytes)
      }
      attempt.advance(first, to: attempt.control.progress.bytes)
      attempt.reportResults([(first, .ended(.passedOn(bytes: attempt.control.progress.bytes)))])
    }
    if service.mode == .standardOutput { return try await pass(to: StreamHandover.writeToOutput) }
    if offer.kind == .stream, let transfer = attempt.transfer(for: first),
      let claim = service.streamClaims.takeFirst()
    {
      return try await claim.fulfil(with: transfer, pass)
    }
    let inbox: Inbox = try await service.inbox(for: permit.sender)
    // An oversized item must not block the items that share its commit. With several items, the transfer
    // table checks each size instead.
    let size: Int64? = offer.items.count > 1 || offer.kind == .text ? 0 : offer.totalBytes
    let options: ReceiveOptions = service.options(under: permit, size: size)
    try await offer.accept(into: inbox, options: options, transfer: attempt.control) { events in
      var results: [(ResourceID, TransferChange)] = []
      for event in events {
        switch event {
        case .progress(let id, let bytes): attempt.advance(id, to: bytes)
        case .delivered(let id, let arrival) where !attempt.includes(id):
          // The item was left out of this attempt because it is paused, but an earlier attempt had committed
          // it.
          let flow = Flow(device: DeviceID(offer.peer.id), direction: .incoming)
          registry.update { $0.apply(.ended(.received([arrival])), to: $0.id(of: id, in: flow)) }
        case .delivered(let id, let arrival):
          results.append((id, .ended(.received([arrival], text: arrival.text))))
        case .failed(let id, let error): results.append((id, .stopped(error)))
        }
      }
      guard !results.isEmpty else { return }
      attempt.reportResults(results)
      // The receipts go out when this closure returns, and the history must be stored before that.
      await registry.flush()
    }
  }
}

extension InboxService.Mode {
  /// Returns the items that the command receives from this offer. A command that exits after one transfer
  /// takes at most one item, and the sender offers the rest again. With `--stdout`, that item must be a
  /// single file.
  fileprivate func take(from items: [(item: OfferedItem, id: TransferID)], of offer: ResourceOffer) -> [(
    item: OfferedItem, id: TransferID
  )] {
    guard self != .continuous else { return items }
    let first: (item: OfferedItem, id: TransferID)? = items.first { item, _ in
      self == .once || (item.entries.count == 1 && offer.entries[item.entries.lowerBound].kind == .file)
    }
    return first.map { [$0] } ?? []
  }
}

extension NearbyError {
  fileprivate static let senderHasLeft = NearbyError(.interrupted, "the sender has left")
  fileprivate static let pausedHere = NearbyError(.interrupted, "it is paused")
  fileprivate static let notReceiving = NearbyError(.interrupted, Postponement.notReceiving.rawValue)
  fileprivate static let cancelledHere = NearbyError(.cancelled, "the transfer was cancelled")
}

extension ResourceOffer {
  /// Runs `wait`, but cancels it and throws if the sender withdraws this offer first.
  fileprivate func unlessWithdrawn<Result: Sendable>(_ wait: @escaping @Sendable () async throws -> Result)
    async throws -> Result
  {
    try await interruptible(wait) {
      await waitUntilWithdrawn()
      return NearbyError.senderHasLeft
    }
  }
}
