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

  private static let passingFailures: Set<NearbyError.Code> = [
    .connectionLost, .notConnected, .closed, .interrupted, .timedOut, .noSpace, .storage, .sourceChanged,
  ]

  private let reception: InboxService
  private let service: Service.Parts
  private let state: Watched<State> = Watched(State())

  init(_ reception: InboxService, _ service: Service.Parts) {
    self.reception = reception
    self.service = service
  }

  /// Handles the offers of one call until it is over or has lain idle.
  @Sendable func serve(_ call: Call) async {
    let open: Watched<Int> = Watched(0)
    await withDiscardingTaskGroup { group in
      group.addTask {
        try? await race(call.waitUntilOver) {
          repeat {
            try await open.wait { $0 == 0 }
          } while try await within(KitLimits.idleCallTime, { try await open.wait { $0 > 0 } }) != nil
        }
        // What arrived before the other side left is still written.
        try? await open.wait { $0 == 0 }
        call.close()
      }
      for await offer in call.session.offers {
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
      tracked =
        if let parked = resumed(key, by: offer, entries: entries) { parked } else {
          try await admitted(offer, entries: entries)
        }
    } catch let refusal as FerryError {
      return await offer.decline(reason: refusal.message)
    } catch {
      return
    }
    do {
      if let turn = reception.turn, !tracked.isCancelled {
        try await untilWithdrawn(offer) { try await turn.take(tracked) }
      }
      try await accept(offer, tracked)
    } catch {
      let code: NearbyError.Code? = error is CancellationError ? .interrupted : (error as? NearbyError)?.code
      let hasFlowed: Bool = tracked.state.value.status.phase == .active
      let canResume: Bool = !hasFlowed || (offer.kind != .stream && reception.mode != .standardOutput)
      guard let code, Self.passingFailures.contains(code), !tracked.isCancelled else {
        return await tracked.end(with: error)
      }
      guard canResume else { return await tracked.fail("it broke off and cannot be resumed: \(error)") }
      reception.turn?.release(tracked)
      if !(error is CancellationError) { tracked.wait(because: "\(error)", topic: code.description) }
      park(Parked(transfer: tracked, listing: entries.fingerprint, kind: offer.kind), as: key)
    }
  }

  private func resumed(_ key: Key, by offer: ResourceOffer, entries: OfferedEntries) -> TrackedTransfer? {
    guard let parked = state.update({ $0.parked.removeValue(forKey: key) }) else { return nil }
    let sender: Device = service.home.store.device(offer.peer)
    let isWelcome: Bool = service.home.settings.accept.refusal(of: sender) == nil
    let isSame: Bool = parked.kind == offer.kind && parked.listing == entries.fingerprint
    if isWelcome && (isSame || parked.transfer.isCancelled) {
      return parked.transfer
    }
    parked.transfer.endInterrupted()
    return nil
  }

  private func admitted(_ offer: ResourceOffer, entries: OfferedEntries) async throws -> TrackedTransfer {
    let sender: Device = service.home.store.device(offer.peer)
    if let refusal = service.home.settings.accept.refusal(of: sender) { throw FerryError(.refused, refusal) }
    let isToOutput: Bool = reception.mode == .standardOutput
    if isToOutput, offer.kind == .files, entries.count != 1 || entries[0].kind != .file {
      throw FerryError(.refused, "it writes to standard output, so it takes one file or stream and no folder")
    }
    let isResumed: Bool = isToOutput ? false : await reception.inbox.hasAccepted(offer)
    let incoming: IncomingOffer = IncomingOffer(
      sender: sender, name: offer.name, totalBytes: offer.totalBytes, entries: entries,
      isAuthorized: isResumed)
    let gatekeeper: Gatekeeper = reception.gatekeeper
    if sender.isTrusted || isResumed { return try await gatekeeper.admit(incoming, isResumed: isResumed) }
    let admitted: Watched<TrackedTransfer?> = Watched(nil)
    do {
      try await untilWithdrawn(offer) { admitted.set(try await gatekeeper.admit(incoming)) }
    } catch {
      admitted.value?.endInterrupted()
      throw error
    }
    return try await admitted.first { $0 }
  }

  private func untilWithdrawn(_ offer: ResourceOffer, _ wait: @escaping @Sendable () async throws -> Void)
    async throws
  {
    try await race(wait) {
      await offer.waitUntilWithdrawn()
      throw NearbyError(.interrupted, "the sender has left")
    }
  }

  private func accept(_ offer: ResourceOffer, _ tracked: TrackedTransfer) async throws {
    guard reception.mode != .standardOutput else {
      try await tracked.attempt { try await offer.accept(transfer: $0, writingTo: Self.writeToOutput) }
      return await tracked.end(with: [], paths: [], text: nil, resource: nil)
    }
    var options: ReceiveOptions = ReceiveOptions()
    options.onConflict = reception.conflict
    options.trustsSender = service.home.store.device(offer.peer).isTrusted
    let arrival: Arrival = try await tracked.attempt {
      try await offer.accept(into: reception.inbox, options: options, transfer: $0)
    }
    // A process killed between the receipt and the announcement announces the repeat instead.
    if arrival.isRepeat,
      await service.home.store.hasRecorded(resource: offer.versionedID, from: DeviceID(offer.peer.id))
    {
      return tracked.endInterrupted()
    }
    await reception.complete(tracked, arrivals: [arrival], text: arrival.text, resource: offer.versionedID)
  }

  /// The reader of our output may stall for ever, and must not keep Ctrl-C from working.
  @Sendable private static func writeToOutput(_ data: Data) async throws {
    try await abandoningOnCancel { try data.withUnsafeBytes { try StandardStream.output.write($0) } }
  }

  /// Keeps a transfer in `status` for a while, where it can be paused or cancelled before its sender is back.
  private func park(_ parked: Parked, as key: Key) {
    let transfer: TrackedTransfer = parked.transfer
    let isKept: Bool = state.update { state in
      guard state.parked.count < KitLimits.interruptedTransfers else { return false }
      state.parked[key] = parked
      return true
    }
    guard isKept else { return transfer.endInterrupted() }
    service.jobs.add { [state] in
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
      transfer.endInterrupted()
    }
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
