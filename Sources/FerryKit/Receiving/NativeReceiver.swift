import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Takes other Ferries' offers into the inbox: has each admitted, and runs the engine as an attempt at its items.
struct NativeReceiver: Sendable {
  /// What an offer may keep open while it is written, with a share for the connections that wait.
  private static let descriptorsPerOffer: Int = 64

  let service: InboxService
  let registry: TransferRegistry
  /// A ticket for each offer that is being written. Others wait until descriptors are free.
  let writing = Watched<Set<Int64>>([])
  private let strangersChannels = Locked(0)

  /// Handles the offers of one connection until it is over or has lain idle.
  @Sendable func serve(_ connection: NativeConnection) async {
    let flow = Flow(device: connection.device.id, direction: .incoming)
    let open = Watched(0)
    let isOver = Watched(false)
    await withDiscardingTaskGroup { group in
      group.addTask {
        try? await race(connection.waitUntilOver) {
          // A sender that waits for a pause to end hears of that on this connection.
          repeat {
            try await open.waitUntilIdle(for: KitLimits.idleTime) { $0 == 0 }
          } while registry.read({ $0.standingNotes(in: flow) }).contains(where: { $0.kind == .pause })
        }
        isOver.set(true)
        // What arrived before the other side left is still written.
        try? await open.wait { $0 == 0 }
        connection.close()
      }
      for await offer in connection.session.offers(steering: { await converse(on: $0, about: flow) }) {
        open.update { $0 += 1 }
        group.addTask {
          await receive(offer, in: flow, isConnectionOver: isOver)
          open.update { $0 -= 1 }
        }
      }
    }
  }

  /// A stranger whose channel is closed for want of room can still send.
  private func converse(on channel: SteeringChannel, about flow: Flow) async {
    let isStranger: Bool = !registry.store.device(channel.peer).isTrusted
    let share: Int = isStranger ? 1 : 0
    let open: Int = strangersChannels.withLock { count in
      count += share
      return count
    }
    defer { strangersChannels.withLock { $0 -= share } }
    guard !isStranger || open <= KitLimits.steeringChannelsOfStrangers else { return }
    try? await registry.converse(on: channel, about: flow, unreadLimit: isStranger ? 1 : KitLimits.records)
  }

  private func receive(_ offer: ResourceOffer, in flow: Flow, isConnectionOver: Watched<Bool>) async {
    let refusals: [ResourceID: String] = await service.admission.screen(
      offer, from: registry.store.device(offer.peer))
    if refusals.count == offer.items.count, let reason = offer.items.first.flatMap({ refusals[$0.id] }) {
      return await offer.decline(reason: reason)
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
      return await offer.postpone(
        because: items.allSatisfy(\.wish.isCancel) ? NearbyError.cancelledHere : pause)
    }
    let taken: [(item: OfferedItem, id: TransferID)] = service.mode.take(from: wanted, of: offer)
    guard let first = taken.first?.id else {
      return await offer.decline(
        reason: "it writes to standard output, so it takes one file or stream and no folder")
    }
    let permit: Permit
    let ticket: Int64 = registry.update { $0.count() }
    defer { writing.update { _ = $0.remove(ticket) } }
    do {
      permit = try await admit(offer, as: first, in: flow)
      if let turn = service.turn { try await offer.unlessWithdrawn { try await turn.take(for: first) } }
      if offer.kind != .stream {
        try await offer.unlessWithdrawn { try await waitForDescriptors(as: ticket) }
      }
    } catch {
      guard let refusal = error as? FerryError else { return await offer.postpone(because: error) }
      // What an earlier attempt at these items has left will never be completed.
      registry.update { table in
        for (_, id) in wanted where table[id]?.attempt == nil { table.apply(.cancelled(.disallowed), to: id) }
      }
      return await offer.decline(reason: refusal.message)
    }
    let attempt: Attempt = begin(taken, of: offer, in: flow, under: permit)
    service.turn?.hand(to: attempt)
    let coming = Set<ResourceID>(taken.map(\.item.id))
    let cancelled = Set<ResourceID>(items.filter(\.wish.isCancel).map(\.item.id))
    for item in offer.items where !coming.contains(item.id) {
      if let reason = refusals[item.id] {
        attempt.control.decline(item: item.id, because: reason)
      } else {
        attempt.halt(item.id, cancelled.contains(item.id) ? .cancel : .putOff)
      }
    }
    do {
      try await interruptible {
        try await attempt.watching(unbegunAs: nil) {
          try await accept(offer, startingWith: taken[0].item.id, as: attempt, under: permit)
        }
      } by: {
        // An attempt that is held reads nothing, and so would never learn that its sender has gone.
        try await isConnectionOver.wait { $0 }
        try await registry.changes.wait { _ in
          !attempt.isResumable && registry.read { $0[first]?.wish == .pause }
        }
        return NearbyError.senderHasLeft
      }
      await attempt.finish()
    } catch {
      let isLost: Bool = offer.kind == .stream || service.mode == .standardOutput
      if isLost, Setback(error).isPassing, attempt.control.progress.hasStarted {
        attempt.settle([(taken[0].item.id, .ended(.failed("it broke off and cannot be resumed: \(error)")))])
      }
      await attempt.finish(after: error)
    }
  }

  private func waitForDescriptors(as ticket: Int64) async throws {
    let most: Int = max(ThisProcess.descriptorLimit / Self.descriptorsPerOffer, 1)
    try await writing.claim { $0.count < most && $0.insert(ticket).inserted }
  }

  /// The question is about the whole offer, even if only one item is taken now.
  private func admit(_ offer: ResourceOffer, as first: TransferID, in flow: Flow) async throws -> Permit {
    let sender: Device = registry.store.device(offer.peer)
    var incoming = IncomingOffer(
      sender: sender, name: offer.name, totalBytes: offer.totalBytes, entries: OfferedEntries(of: offer))
    incoming.isUpdate = offer.isUpdate
    if service.mode != .standardOutput, !sender.may(.offer(under: .ask)) {
      // What began unasked rested on trust or on a setting, either of which may have changed since.
      let asked: [ResourceID] = registry.read { table in
        offer.items.map(\.id).filter { table[table.id(of: $0, in: flow)]?.wasAsked == true }
      }
      let inbox: Inbox = try await service.inbox(for: sender)
      incoming.wasAccepted = await inbox.hasAccepted(offer, resumingOnly: Set(asked))
      if offer.isUpdate { incoming.movesAside = try await inbox.filesDisplaced(by: offer) }
    }
    return try await offer.unlessWithdrawn { [service, incoming] in
      try await service.admit(incoming, as: first, whenAsking: offer.tellAsking)
    }
  }

  private func begin(
    _ items: [(item: OfferedItem, id: TransferID)], of offer: ResourceOffer, in flow: Flow,
    under permit: Permit
  ) -> Attempt {
    let isStored: Bool = offer.kind == .files && service.mode != .standardOutput
    return registry.update { table in
      table.introduce(registry.store.device(offer.peer))
      let number = Int(table.count())
      let attempt = Attempt(
        number, at: items.map { ($0.item.id, $0.id) }, isResumable: isStored && service.mode == .continuous,
        in: registry)
      for (item, id) in items {
        let incoming = IncomingItem(
          resource: item.id, version: item.fingerprint, name: item.name,
          size: ItemSize(
            bytes: item.totalBytes, entries: item.entries.count,
            files: offer.entries.fileCount(in: item.entries)))
        let halt: Halt? = table.receive(
          incoming, as: id, in: flow, attempt: number, origin: isStored ? .offer : .momentary
        ) { row in
          row.listSize = Int32(clamping: items.count)
          row.record.wasAsked = permit.hasConsent
          row.record.isShown = row.record.isShown || (permit.question == id && offer.items.count == 1)
        }
        // The user may have cancelled it while it was being admitted.
        if let halt { table.work.tasks.append(.halt(item.id, halt, attempt: number)) }
        // A text has no size yet, and a small bound of its own.
        table.hold(id, to: permit, size: offer.kind == .text ? 0 : item.totalBytes)
      }
      return attempt
    }
  }

  private func accept(
    _ offer: ResourceOffer, startingWith first: ResourceID, as attempt: Attempt, under permit: Permit
  )
    async throws
  {
    // A pause or a cancel that applies from the start must reach the engine before its first byte.
    await registry.flush()
    func pass(to write: @escaping StreamClaims.Write) async throws {
      try await offer.accept(transfer: attempt.control) { data in
        try await write(data)
        attempt.advance(first, to: attempt.control.progress.bytes)
      }
      attempt.advance(first, to: attempt.control.progress.bytes)
      attempt.settle([(first, .ended(.passedOn(bytes: attempt.control.progress.bytes)))])
    }
    if service.mode == .standardOutput { return try await pass(to: StreamHandover.writeToOutput) }
    if offer.kind == .stream, let transfer = attempt.transfer(for: first),
      let claim = service.streamClaims.takeFirst()
    {
      return try await claim.fulfil(with: transfer, pass)
    }
    let inbox: Inbox = try await service.inbox(for: permit.sender)
    // An item that is too large must not hold up those that share its commit, so `review` looks after these.
    let size: Int64? = offer.items.count > 1 || offer.kind == .text ? 0 : offer.totalBytes
    let options: ReceiveOptions = service.options(under: permit, size: size)
    try await offer.accept(into: inbox, options: options, transfer: attempt.control) { events in
      var results: [(ResourceID, TransferChange)] = []
      for event in events {
        switch event {
        case .progress(let id, let bytes): attempt.advance(id, to: bytes)
        case .delivered(let id, let arrival) where !attempt.includes(id):
          // It was put off because it is paused, but it had been committed already.
          let flow = Flow(device: DeviceID(offer.peer.id), direction: .incoming)
          registry.update { $0.apply(.ended(.received([arrival])), to: $0.id(of: id, in: flow)) }
        case .delivered(let id, let arrival):
          results.append((id, .ended(.received([arrival], text: arrival.text))))
        case .failed(let id, let error): results.append((id, .stopped(error)))
        }
      }
      guard !results.isEmpty else { return }
      attempt.settle(results)
      // The sender is told only of what this device's history has.
      await registry.flush()
    }
  }
}

extension InboxService.Mode {
  /// A command that ends after one transfer takes one item, and leaves the others to be offered again.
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
  fileprivate func unlessWithdrawn<Result: Sendable>(_ wait: @escaping @Sendable () async throws -> Result)
    async throws -> Result
  {
    try await interruptible(wait) {
      await waitUntilWithdrawn()
      return NearbyError.senderHasLeft
    }
  }
}
