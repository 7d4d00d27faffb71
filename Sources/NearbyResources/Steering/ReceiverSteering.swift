import Nearby
import NearbyPlatform

/// Answers a sender's steering notes for applications that use the public API, so that a cancel reaches the
/// other side even after a lost connection.
///
/// Each session's `OfferQueue` has one. It remembers, in memory only, what became of the offers that the
/// application accepted. `SenderSteering` is its counterpart.
final class ReceiverSteering: Sendable {
  private struct Key: Hashable {
    let peer: PeerID
    let item: ResourceID
  }

  /// The state of a transfer that the application accepted.
  private enum Fate {
    /// The transfer is running or can resume. `cancel` discards its partial data, and returns false if the
    /// item is already being committed.
    case unfinished(cancel: @Sendable () async -> Bool)
    case cancelledHere
    case arrived
  }

  private static let rememberedOffers: Int = 1024

  private let fates = Locked<[Key: (version: UInt128, fate: Fate)]>([:])

  /// Forgets an earlier local cancel of the offered item. A sender asks before it resumes a transfer, so an
  /// offer that arrives despite the cancel is a new transfer.
  func noteOffered(_ offer: OfferConversation) {
    let key = Key(peer: offer.channel.peer.id, item: offer.items[0].id)
    fates.withLock { if case .cancelledHere = $0[key]?.fate { $0[key] = nil } }
  }

  /// Runs `body` as the application's attempt at `offer`, and records the outcome. A cancel of `transfer` is
  /// recorded too, whether it comes during the attempt or after the attempt has failed.
  func attempt(
    at offer: ResourceOffer, into inbox: Inbox?, as transfer: Transfer, _ body: () async throws -> Void
  )
    async throws
  {
    let key = Key(peer: offer.peer.id, item: offer.id)
    let version: UInt128 = offer.incoming.header.fingerprint
    let items: [(id: ResourceID, version: UInt128)] = offer.items.map { ($0.id, $0.fingerprint) }
    let cancel: @Sendable () async -> Bool = { [weak transfer] in
      let tooLate: Set<ResourceID> = (try? await inbox?.discardPartials(items, from: key.peer)) ?? []
      transfer?.finish()
      return tooLate.isEmpty
    }
    note(.unfinished(cancel: cancel), of: key, version: version)
    transfer.whenCancelled { self.note(.cancelledHere, of: key, version: version) }
    do {
      try await transfer.attempt(isResumable: inbox != nil && offer.kind != .stream, body)
      transfer.whenCancelled(nil)
      note(.arrived, of: key, version: version)
    } catch  where (error as? NearbyError)?.code != .cancelled {
      transfer.whenCancelled {
        self.note(.cancelledHere, of: key, version: version)
        Task { await cancel() }
      }
      throw error
    }
  }

  /// Answers a sender's `go` and `cancel` notes until the channel is closed or lost. Other notes are ignored.
  @Sendable func answer(_ channel: SteeringChannel) async {
    while let notes = try? await channel.receive() {
      var answers: [SteeringNote] = []
      for note in notes where note.kind == .go || note.kind == .cancel {
        let kind: SteeringNote.Kind = await answer(to: note, from: channel.peer.id)
        answers.append(SteeringNote(kind, item: note.item, version: note.version))
      }
      // A write error is ignored, because the next read then fails and ends the loop.
      try? await channel.send(answers)
    }
  }

  private func answer(to note: SteeringNote, from peer: PeerID) async -> SteeringNote.Kind {
    guard let item = note.item, let known = fates.withLock({ $0[Key(peer: peer, item: item)] }),
      note.version == 0 || note.version == known.version
    else { return .heard }
    switch (note.kind, known.fate) {
    case (.go, .cancelledHere): return .cancel
    case (.cancel, .arrived): return .tooLate
    case (.cancel, .unfinished(let cancel)): return await cancel() ? .heard : .tooLate
    default: return .heard
    }
  }

  /// Records the state of a transfer. If the table is full, all delivered transfers are forgotten, or an
  /// arbitrary transfer if none is delivered.
  private func note(_ fate: Fate, of key: Key, version: UInt128) {
    fates.withLock { fates in
      if fates.count >= Self.rememberedOffers, fates[key] == nil {
        fates = fates.filter { if case .arrived = $0.value.fate { false } else { true } }
        if fates.count >= Self.rememberedOffers { _ = fates.popFirst() }
      }
      fates[key] = (version, fate)
    }
  }
}
