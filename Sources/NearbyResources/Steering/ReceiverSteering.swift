import Nearby
import NearbyPlatform

/// The receiver's half of the library's own steering. It remembers what became of the offers that the application
/// accepted in one session, and answers `SenderSteering` from that.
final class ReceiverSteering: Sendable {
  private struct Key: Hashable {
    let peer: PeerID
    let item: ResourceID
  }

  private enum Fate {
    /// `cancel` ends it here, and returns false if it is too late for that.
    case unfinished(cancel: @Sendable () async -> Bool)
    case cancelledHere
    case arrived
  }

  private static let rememberedOffers: Int = 1024

  private let fates = Locked<[Key: (version: UInt128, fate: Fate)]>([:])

  /// A sender that resumes asks first, so an offer that comes all the same is a new transfer.
  func noteOffered(_ offer: OfferConversation) {
    let key = Key(peer: offer.channel.peer.id, item: offer.items[0].id)
    fates.withLock { if case .cancelledHere = $0[key]?.fate { $0[key] = nil } }
  }

  /// Runs the application's attempt at `offer`, and follows a `cancel` of `transfer` during it or after it.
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

  /// Answers a sender's notes until it closes the channel.
  @Sendable func answer(_ channel: SteeringChannel) async {
    while let notes = try? await channel.receive() {
      var answers: [SteeringNote] = []
      for note in notes where note.kind == .go || note.kind == .cancel {
        let kind: SteeringNote.Kind = await answer(to: note, from: channel.peer.id)
        answers.append(SteeringNote(kind, item: note.item, version: note.version))
      }
      // If the channel refuses, the next read ends the loop.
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

  /// When there is no room, those that have arrived are forgotten first.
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
