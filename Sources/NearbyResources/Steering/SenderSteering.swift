import Nearby
import NearbyPlatform

/// The sender's half of the library's own steering, which carries a `Transfer.cancel` across a lost link.
///
/// A session has one, which the public `send` uses. `ReceiverSteering` answers it.
final class SenderSteering: Sendable {
  private struct Key: Hashable {
    let peer: PeerID
    let item: ResourceID
  }

  /// A busy receiver must have time to say that it has cancelled. One that never answers reads no offer either.
  private static let answerTime: Duration = .seconds(30)

  /// The cancels that have not been answered.
  private let unanswered = Locked<[Key: Task<Void, any Error>]>([:])
  /// A peer allows only a few steering channels, so the questions to each take turns.
  private let turns = Locked<[PeerID: TaskLock]>([:])

  /// Follows an attempt that failed. If `transfer` is cancelled, now or later, the peer is told until it answers or leaves.
  func passOnCancel(of transfer: Transfer, sending resource: Resource, to peer: Peer, in session: Session) {
    let key = Key(peer: peer.id, item: resource.id)
    let note = SteeringNote(.cancel, item: resource.id, version: resource.version)
    transfer.whenCancelled { [self, weak session, weak transfer] in
      transfer?.finish()
      guard let session else { return }
      unanswered.withLock { tasks in
        tasks[key]?.cancel()
        tasks[key] = Task {
          await tell(note, to: peer, in: session)
          unanswered.withLock { if !Task.isCancelled { $0[key] = nil } }
        }
      }
    }
  }

  /// Precedes each offer, once the peer is connected. Throws `.cancelled` if the offer would resume a transfer that
  /// the receiver has cancelled.
  func prepare(toOffer resource: Resource, to peer: Peer, in session: Session, isResumed: Bool) async throws {
    // The cancel of an earlier transfer with this ID must not overtake the new offer.
    if let earlier = unanswered.withLock({ $0.removeValue(forKey: Key(peer: peer.id, item: resource.id)) }) {
      _ = try? await within(EngineLimits.lastWordTime) { try await earlier.cancellableValue }
    }
    guard isResumed else { return }
    // A receiver that is not reading its offers gives no answer, and is offered the resource all the same.
    let answer: SteeringNote.Kind?? = try? await within(Self.answerTime) {
      try await self.ask(
        SteeringNote(.go, item: resource.id, version: resource.version), of: peer, in: session)
    }
    if answer == .cancel { throw NearbyError(.cancelled, "\(peer): \(NearbyError.transferCancelled)") }
  }

  private func tell(_ note: SteeringNote, to peer: Peer, in session: Session) async {
    do {
      _ = try await ask(note, of: peer, in: session)
    } catch {
      // Opening the next channel waits for the peer, and fails once it is no member.
      if (error as? NearbyError)?.code == .connectionLost, !Task.isCancelled {
        await tell(note, to: peer, in: session)
      }
    }
  }

  /// Nil if the peer knows no steering.
  private func ask(_ note: SteeringNote, of peer: Peer, in session: Session) async throws -> SteeringNote
    .Kind?
  {
    let turn: TaskLock = turns.withLock { turns in
      let turn: TaskLock = turns[peer.id] ?? TaskLock()
      turns[peer.id] = turn
      return turn
    }
    return try await turn.holding {
      guard let channel = try await session.openSteeringChannel(to: peer) else { return nil }
      defer { channel.close() }
      try await channel.send([note])
      while true {
        if let answer = try await channel.receive().first(where: { $0.item == note.item }) {
          return answer.kind
        }
      }
    }
  }
}
