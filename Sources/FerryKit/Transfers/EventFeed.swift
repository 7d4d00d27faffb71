import FerryHome
import NearbyPlatform

/// Delivers each event to this command's own output and to every follower, such as `ferry status --follow`.
///
/// All parts of a `Service` report to its feed, from any thread. Each reader has its own queue, so a stalled
/// reader delays no transfer and no other reader.
package final class EventFeed: Sendable {
  /// The queue that this command's own output reads.
  let own = EventQueue()
  private let followers = Locked<[EventQueue]>([])

  @Sendable package func report(_ event: Event) {
    own.add(event)
    for follower in followers.withLock({ $0 }) { follower.add(event) }
  }

  /// Passes the events in `first` and then all new events to `handle`, until the task is cancelled.
  func follow(startingWith first: [Event], _ handle: ([Event]) async throws -> Void) async throws {
    let queue = EventQueue()
    first.forEach(queue.add)
    followers.withLock { $0.append(queue) }
    defer { followers.withLock { $0.removeAll { $0 === queue } } }
    try await queue.read(handle)
  }
}
