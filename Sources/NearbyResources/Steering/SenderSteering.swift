import Nearby
import NearbyPlatform

/// Sends steering notes for the public `Session.send`, so that a `Transfer.cancel` on either side takes
/// effect even after a lost connection.
///
/// Each session has one, and the peer's `ReceiverSteering` answers it. Only one note to each peer is
/// outstanding at a time.
final class SenderSteering: Sendable {
  private struct Key: Hashable {
    let peer: PeerID
    let item: ResourceID
  }

  /// The longest wait for the receiver's answer before a transfer resumes. It is long so that a busy receiver
  /// can report a cancel. A receiver that never answers would not read the offer either, so waiting costs
  /// nothing.
  private static let answerTimeout: Duration = .seconds(30)

  /// The task that sends each cancel note that the receiver has not answered yet.
  private let unanswered = Locked<[Key: Task<Void, any Error>]>([:])
  /// A lock for each peer, which lets one note at a time go to it, because a peer allows only a few steering
  /// channels.
  private let peerLocks = Locked<[PeerID: TaskLock]>([:])

  /// Arranges for the peer to be notified if `transfer` is or becomes cancelled. Call it after an attempt has
  /// failed. The note is repeated until the peer answers or leaves the session.
  func passOnCancel(of transfer: Transfer, sending resource: Resource, to peer: Peer, in session: Session) {
    let key = Key(peer: peer.id, item: resource.id)
    let note = SteeringNote(.cancel, item: resource.id, version: resource.version)
    transfer.whenCancelled { [self, weak session, weak transfer] in
      transfer?.finish()
      guard let session else { return }
      unanswered.withLock { tasks in
        tasks[key]?.cancel()
        tasks[key] = Task {
          await sendUntilAnswered(note, to: peer, in: session)
          unanswered.withLock { if !Task.isCancelled { $0[key] = nil } }
        }
      }
    }
  }

  /// Waits briefly until any earlier cancel of `resource` is answered. If `isResumed` is true, it then asks
  /// the receiver whether the transfer may go on. Call it once the peer is connected. Throws `.cancelled` if
  /// the offer would resume a transfer that the receiver has cancelled.
  func prepare(toOffer resource: Resource, to peer: Peer, in session: Session, isResumed: Bool) async throws {
    // The cancel of an earlier transfer with this ID must not overtake the new offer.
    if let earlier = unanswered.withLock({ $0.removeValue(forKey: Key(peer: peer.id, item: resource.id)) }) {
      _ = try? await within(EngineLimits.lastWordTime) { try await earlier.cancellableValue }
    }
    guard isResumed else { return }
    // A receiver that is not reading its offers does not answer. The resource is then offered anyway.
    let answer: SteeringNote.Kind?? = try? await within(Self.answerTimeout) {
      try await self.ask(
        SteeringNote(.go, item: resource.id, version: resource.version), of: peer, in: session)
    }
    if answer == .cancel { throw NearbyError(.cancelled, "\(peer): \(NearbyError.transferCancelled)") }
  }

  /// Sends `note`, and sends it again after each lost connection, until the peer answers or leaves the
  /// session.
  private func sendUntilAnswered(_ note: SteeringNote, to peer: Peer, in session: Session) async {
    do {
      _ = try await ask(note, of: peer, in: session)
    } catch {
      // The retry does not spin: opening a channel waits for the peer, and fails once the peer has left.
      if (error as? NearbyError)?.code == .connectionLost, !Task.isCancelled {
        await sendUntilAnswered(note, to: peer, in: session)
      }
    }
  }

  /// Sends `note` on a new steering channel, and returns the peer's answer. Returns nil if the peer does not
  /// support steering.
  private func ask(_ note: SteeringNote, of peer: Peer, in session: Session) async throws -> SteeringNote
    .Kind?
  {
    let lock: TaskLock = peerLocks.withLock { peerLocks in
      let lock: TaskLock = peerLocks[peer.id] ?? TaskLock()
      peerLocks[peer.id] = lock
      return lock
    }
    return try await lock.holding {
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
