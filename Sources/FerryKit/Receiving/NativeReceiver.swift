import FerryHome
import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyResources

/// Takes other Ferries' offers into the inbox, and joins each resumed attempt to the transfer it continues.
final class NativeReceiver: Sendable {
  private struct Key: Hashable {
    let sender: PeerID
    let resource: ResourceID
  }

  /// A transfer between two attempts.
  private struct Parked {
    let transfer: TrackedTransfer
    /// Consent covers what was listed, not whatever comes later under the same ID.
    let listing: Int
    /// A stream of any length is listed as one empty file.
    let kind: ResourceOffer.Kind
  }

  private struct State {
    /// For each attempt under way, whether a newer one waits to replace it.
    var running: [Key: Bool] = [:]
    var parked: [Key: Parked] = [:]
  }

  /// Keeps the parked transfers in `status`, for as long as the inbox is served.
  let parking: TaskQueue = TaskQueue()
  private let service: InboxService
  private let store: Store
  private let state: Watched<State> = Watched(State())

  init(into service: InboxService, store: Store) {
    self.service = service
    self.store = store
  }

  /// Handles the offers of one connection until it is over or has lain idle.
  @Sendable func serve(_ connection: NativeConnection) async {
    let open: Watched<Int> = Watched(0)
    await withDiscardingTaskGroup { group in
      group.addTask {
        try? await race(connection.waitUntilOver) { try await open.waitUntilIdle(for: KitLimits.idleTime) }
        // What arrived before the other side left is still written.
        try? await open.wait { $0 == 0 }
        connection.close()
      }
      for await offer in connection.session.offers {
        open.update { $0 += 1 }
        group.addTask {
          await self.handle(offer)
          open.update { $0 -= 1 }
        }
      }
    }
  }

  /// A sender may notice a dead link before we do, so a new attempt ends the old one.
  private func handle(_ offer: ResourceOffer) async {
    let key: Key = Key(sender: offer.peer.id, resource: offer.id)
    state.update { if $0.running[key] != nil { $0.running[key] = true } }
    let turn: Void? = try? await state.claim { state in
      guard state.running[key] == nil else { return false }
      state.running[key] = false
      return true
    }
    guard turn != nil else { return }
    defer { state.update { $0.running[key] = nil } }
    try? await race(
      { await self.receive(offer, as: key) }, { try await self.state.wait { $0.running[key] == true } })
  }

  private func receive(_ offer: ResourceOffer, as key: Key) async {
    let entries: OfferedEntries = OfferedEntries(offer)
    let tracked: TrackedTransfer
    do {
      tracked = try await admitted(offer, entries: entries, as: key)
    } catch let refusal as FerryError {
      return await offer.decline(reason: refusal.message)
    } catch {
      return await offer.postpone(because: error)
    }
    do {
      if let turn = service.turn, !tracked.isCancelled {
        try await untilWithdrawn(offer) { try await turn.take(tracked) }
      }
      try await accept(offer, tracked)
    } catch {
      guard Setback(error).isPassing, !tracked.isCancelled else { return await tracked.end(with: error) }
      let hasFlowed: Bool = tracked.state.value.status.phase == .active
      guard !hasFlowed || (offer.kind != .stream && service.mode != .standardOutput) else {
        return await tracked.fail("it broke off and cannot be resumed: \(error)")
      }
      service.turn?.release(tracked)
      if let error = error as? NearbyError {
        tracked.wait(because: error.message, topic: error.code.description)
      }
      await park(Parked(transfer: tracked, listing: entries.fingerprint, kind: offer.kind), as: key)
    }
  }

  private func admitted(_ offer: ResourceOffer, entries: OfferedEntries, as key: Key) async throws
    -> TrackedTransfer
  {
    let isToOutput: Bool = service.mode == .standardOutput
    if isToOutput, offer.kind == .files, entries.count != 1 || entries[0].kind != .file {
      throw FerryError(.refused, "it writes to standard output, so it takes one file or stream and no folder")
    }
    let earlier: TrackedTransfer? = await unpark(key, for: offer, entries: entries)
    let incoming: IncomingOffer = IncomingOffer(
      sender: store.device(offer.peer), name: offer.name, totalBytes: offer.totalBytes, entries: entries,
      wasAccepted: isToOutput ? false : await service.inbox.hasAccepted(offer))
    return try await untilWithdrawn(offer) {
      try await self.service.admission.admit(incoming, continuing: earlier)
    }
  }

  private func untilWithdrawn<Result: Sendable>(
    _ offer: ResourceOffer, _ wait: @escaping @Sendable () async throws -> Result
  ) async throws -> Result {
    try await interruptible(wait) {
      await offer.waitUntilWithdrawn()
      return NearbyError(.interrupted, "the sender has left")
    }
  }

  private func accept(_ offer: ResourceOffer, _ tracked: TrackedTransfer) async throws {
    guard service.mode != .standardOutput else {
      try await tracked.attempt { try await offer.accept(transfer: $0, writingTo: Self.writeToOutput) }
      return await tracked.end(.received([]))
    }
    let sender: Device = store.device(offer.peer)
    let options: ReceiveOptions = ReceiveOptions(onConflict: service.conflict, trustsSender: sender.isTrusted)
    let arrival: Arrival = try await tracked.attempt {
      try await offer.accept(into: service.inbox, options: options, transfer: $0)
    }
    // A process killed between the receipt and the announcement announces the repeat instead.
    if arrival.isRepeat, await store.hasRecorded(resource: offer.versionedID, from: sender.id) {
      return await tracked.end(.interrupted)
    }
    await service.complete(tracked, arrivals: [arrival], text: arrival.text, resource: offer.versionedID)
  }

  /// The reader of our output may stall for ever, and must not keep Ctrl-C from working.
  @Sendable private static func writeToOutput(_ data: Data) async throws {
    try await abandoningOnCancel { try data.withUnsafeBytes { try StandardStream.output.write($0) } }
  }

  /// Keeps a transfer in `status` for a while, where it can be paused or cancelled before its sender is back.
  private func park(_ parked: Parked, as key: Key) async {
    let transfer: TrackedTransfer = parked.transfer
    let isKept: Bool = state.update { state in
      guard state.parked.count < KitLimits.interruptedTransfers else { return false }
      state.parked[key] = parked
      return true
    }
    guard isKept else { return await transfer.end(.interrupted) }
    parking.add { [state] in
      let taken: Void? = try? await alongside {
        // It stays parked, so that the sender hears of it when it returns.
        try await transfer.waitUntilCancelled()
        await transfer.endCancelled("cancelled")
      } do: {
        try await within(KitLimits.interruptedTime) {
          try await state.wait { $0.parked[key]?.transfer !== transfer }
        }
      }
      guard taken == nil else { return }
      state.update { if $0.parked[key]?.transfer === transfer { $0.parked[key] = nil } }
      await transfer.end(.interrupted)
    }
  }

  /// The parked transfer that `offer` continues. One that was cancelled counts, so that its sender is told.
  private func unpark(_ key: Key, for offer: ResourceOffer, entries: OfferedEntries) async -> TrackedTransfer?
  {
    guard let parked = state.update({ $0.parked.removeValue(forKey: key) }) else { return nil }
    let isSame: Bool = parked.kind == offer.kind && parked.listing == entries.fingerprint
    if isSame || parked.transfer.isCancelled { return parked.transfer }
    await parked.transfer.end(.interrupted)
    return nil
  }
}

extension OfferedEntries {
  fileprivate init(_ offer: ResourceOffer) {
    let entries: ResourceEntries = offer.entries
    self.init(count: entries.count) { position in
      let entry: ResourceEntries.Entry = entries[position]
      let kind: OfferedEntry.Kind = entry.kind == .folder ? .folder : entry.kind == .link ? .link : .file
      return OfferedEntry(path: entry.path, size: entry.size, kind: kind)
    }
  }

  /// Keyed at random for each process, so a sender cannot make two lists agree.
  fileprivate var fingerprint: Int {
    var hasher: Hasher = Hasher()
    for entry in self { hasher.combine(entry) }
    return hasher.finalize()
  }
}
