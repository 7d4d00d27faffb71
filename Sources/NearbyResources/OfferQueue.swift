import Nearby
import NearbyPlatform
import NearbyWire

/// Reads a session's incoming resource channels, and queues each complete offer until the application takes
/// it.
///
/// Each session has one queue, behind `Session.offers`. The queue outlives any single loop over the offers,
/// so no offer is lost between two loops. An offer that arrives while `EngineLimits.queuedOffers` are waiting
/// is released, and its sender gets `.interrupted`.
final class OfferQueue: Sendable {
  typealias SteeringHandler = @Sendable (SteeringChannel) async -> Void

  /// Owns the task that accepts the session's new channels, and cancels that task when it is released.
  private final class Intake: Sendable {
    private let task: Task<Void, Never>

    init(_ work: @escaping @Sendable () async -> Void) { task = Task(operation: work) }

    deinit { task.cancel() }
  }

  /// Records what became of the offers that the application accepted, in order to answer senders' steering
  /// notes.
  let accepted = ReceiverSteering()
  private let state = Watched<(ready: [ResourceOffer], isClosed: Bool)>(([], false))
  /// One task for each channel whose offer is being read, so that a long or stalled offer delays no other
  /// offer. Each task ends when its channel does.
  private let readers = TaskQueue()
  /// The open steering channels, oldest first.
  private let steeringChannels = Locked<[SteeringChannel]>([])

  /// Returns a stream of the offers that arrive on `channels`. The stream has no buffer of its own, so
  /// releasing it loses no offer.
  func offers(on channels: Incoming<ResourceChannel>, steering: @escaping SteeringHandler) -> AsyncStream<
    ResourceOffer
  > {
    let intake = Intake { await self.take(channels, steering: steering) }
    return AsyncStream { [state] in
      defer { withExtendedLifetime(intake) {} }
      // A plain nil keeps waiting, and `.some(nil)` ends the stream.
      return try? await state.take { (state) -> ResourceOffer?? in
        if !state.ready.isEmpty { return state.ready.removeFirst() }
        return state.isClosed ? .some(nil) : nil
      }
    }
  }

  private func take(_ channels: Incoming<ResourceChannel>, steering: @escaping SteeringHandler) async {
    for await (peer, records, isStranger) in channels {
      let pool: ListBudget.Pool = isStranger ? ListBudget.strangers : ListBudget.acquaintances
      let channel = TransferChannel(records, peer: peer)
      readers.add { await self.read(channel, pool: pool, steering: steering) }
    }
    // An offer that arrived just before the session closed must still reach the application.
    guard !Task.isCancelled, (try? await readers.waitUntilIdle()) != nil else { return }
    state.update { $0.isClosed = true }
  }

  /// Reads a new channel, whose first message shows whether it carries an offer or steering. An invalid offer
  /// is refused here, with the reason, and never reaches the application.
  private func read(_ channel: TransferChannel, pool: ListBudget.Pool, steering: @escaping SteeringHandler)
    async
  {
    do {
      // The outer optional is nil after a timeout, and the inner optional is nil for a steering channel.
      let outcome: OfferConversation?? = try await within(EngineLimits.offerTime) {
        () -> OfferConversation? in
        let opening: ResourceMessage = try await channel.receive().message
        if opening == .steering([]) { return nil }
        return try await OfferConversation.read(from: channel, after: opening, pool: pool)
      }
      guard let opened = outcome else { throw NearbyError(.interrupted, "the offer took too long to arrive") }
      guard let offer = opened else {
        serve(SteeringChannel(channel), with: steering)
        return
      }
      accepted.noteOffered(offer)
      state.update {
        if $0.ready.count < EngineLimits.queuedOffers {
          $0.ready.append(ResourceOffer(incoming: offer, steering: accepted))
        }
      }
    } catch {
      _ = await channel.fail(error)
    }
  }

  /// Runs `handler` for a steering channel in a task that nothing awaits. If the peer has too many steering
  /// channels open, its oldest channel is closed.
  private func serve(_ channel: SteeringChannel, with handler: @escaping SteeringHandler) {
    let displaced: SteeringChannel? = steeringChannels.withLock { open in
      open.append(channel)
      let own: [Int] = open.indices.filter { open[$0].peer.id == channel.peer.id }
      return own.count > EngineLimits.steeringChannels ? open.remove(at: own[0]) : nil
    }
    displaced?.close()
    Task {
      await handler(channel)
      channel.close()
      steeringChannels.withLock { $0.removeAll { $0 === channel } }
    }
  }
}
