import Nearby
import NearbyPlatform
import NearbyWire

/// A session's offers that have arrived whole and have not been taken. It outlasts any one loop over them.
final class OfferQueue: Sendable {
  typealias SteeringHandler = @Sendable (SteeringChannel) async -> Void

  /// Takes the session's new channels for as long as it exists.
  private final class Intake: Sendable {
    private let task: Task<Void, Never>

    init(_ work: @escaping @Sendable () async -> Void) { task = Task(operation: work) }

    deinit { task.cancel() }
  }

  /// What the application has done with them, for the library's own steering.
  let accepted = ReceiverSteering()
  private let state = Watched<(ready: [ResourceOffer], isClosed: Bool)>(([], false))
  /// Each list is read in its own task, so a long or stalled one holds up no other. They end with their channels.
  private let readers = TaskQueue()
  /// The open steering channels, oldest first.
  private let steered = Locked<[SteeringChannel]>([])

  /// A sequence that keeps nothing of its own, so dropping it loses nothing.
  func offers(on channels: Incoming<ResourceChannel>, steering: @escaping SteeringHandler) -> AsyncStream<
    ResourceOffer
  > {
    let intake = Intake { await self.take(channels, steering: steering) }
    return AsyncStream { [state] in
      defer { withExtendedLifetime(intake) {} }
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
    // An offer that came just before the session closed is still to be handed out.
    guard !Task.isCancelled, (try? await readers.waitUntilIdle()) != nil else { return }
    state.update { $0.isClosed = true }
  }

  /// The first message says whether a channel carries an offer or steering. A bad offer is refused here, with the
  /// reason, and never reaches the application.
  private func read(_ channel: TransferChannel, pool: ListBudget.Pool, steering: @escaping SteeringHandler)
    async
  {
    do {
      let outcome: OfferConversation?? = try await within(EngineLimits.offerTime) {
        () -> OfferConversation? in
        let opening: ResourceMessage = try await channel.receive().message
        if opening == .steering([]) { return nil }
        return try await OfferConversation.read(from: channel, after: opening, pool: pool)
      }
      guard let opened = outcome else { throw NearbyError(.interrupted, "the offer took too long to arrive") }
      guard let offer = opened else { return serve(SteeringChannel(channel), with: steering) }
      accepted.noteOffered(offer)
      state.update {
        if $0.ready.count < EngineLimits.queuedOffers {
          $0.ready.append(ResourceOffer(incoming: offer, steering: accepted))
        }
      }
    } catch {
      _ = await channel.abort(error)
    }
  }

  /// Nothing waits for the handler. A peer that opens too many channels loses its oldest.
  private func serve(_ channel: SteeringChannel, with handler: @escaping SteeringHandler) {
    let displaced: SteeringChannel? = steered.withLock { open in
      open.append(channel)
      let own: [Int] = open.indices.filter { open[$0].peer.id == channel.peer.id }
      return own.count > EngineLimits.steeringChannels ? open.remove(at: own[0]) : nil
    }
    displaced?.close()
    Task {
      await handler(channel)
      channel.close()
      steered.withLock { $0.removeAll { $0 === channel } }
    }
  }
}

extension EngineLimits {
  /// The steering channels that one peer may have open in a session.
  static let steeringChannels: Int = 4
}
