import FerryHome
import NearbyPlatform
import Synchronization

/// Hands each event to this command's user, and to every `ferry status --follow`.
final class EventFeed: Sendable {
  private let primary: @Sendable (Event) -> Void
  private let followers: Locked<[Int: AsyncStream<Event>.Continuation]> = Locked([:])
  private let tickets: Atomic<Int> = Atomic(0)

  init(_ primary: @escaping @Sendable (Event) -> Void) { self.primary = primary }

  @Sendable func report(_ event: Event) {
    primary(event)
    for follower in followers.withLock({ Array($0.values) }) { follower.yield(event) }
  }

  /// The events from now on. A follower that falls far behind loses the oldest, and holds nothing up.
  func follow() -> AsyncStream<Event> {
    AsyncStream(bufferingPolicy: .bufferingNewest(KitLimits.followedEvents)) { continuation in
      let ticket: Int = tickets.wrappingAdd(1, ordering: .relaxed).newValue
      followers.withLock { $0[ticket] = continuation }
      continuation.onTermination = { [self] _ in _ = followers.withLock { $0.removeValue(forKey: ticket) } }
    }
  }
}
