import FerryHome
import NearbyPlatform

/// Hands each event to this command's user, and to every `ferry status --follow`. Each reader has its own queue,
/// so one that has stalled holds up no transfer and no other reader.
package final class EventFeed: Sendable {
  /// The queue of this command's user.
  let own = EventQueue()
  private let followers = Locked<[EventQueue]>([])

  @Sendable package func report(_ event: Event) {
    own.add(event)
    for follower in followers.withLock({ $0 }) { follower.add(event) }
  }

  /// Passes on the events from now on, until cancelled.
  func follow(startingWith first: [Event], _ handle: ([Event]) async throws -> Void) async throws {
    let queue = EventQueue()
    first.forEach(queue.add)
    followers.withLock { $0.append(queue) }
    defer { followers.withLock { $0.removeAll { $0 === queue } } }
    try await queue.read(handle)
  }
}

/// The events that one reader has yet to see. When it falls behind, progress is dropped first, and it is told of
/// any other loss.
final class EventQueue: Sendable {
  private struct State {
    var events: [Event] = []
    var lost: Int = 0
    var isBeingRead: Bool = false
    var isClosed: Bool = false
  }

  private let state = Watched<State>(State())

  func add(_ event: Event) {
    state.update { state in
      if event.isProgress, state.events.count >= KitLimits.queuedProgress { return }
      if state.events.count < KitLimits.queuedEvents { state.events.append(event) } else { state.lost += 1 }
    }
  }

  /// Hands over all that has gathered at once. Returns when the queue is closed and empty.
  func read(_ handle: ([Event]) async throws -> Void) async throws {
    while true {
      let events: [Event] = try await state.take { state in
        guard !state.events.isEmpty || state.isClosed else { return nil }
        let lost: Int = exchange(&state.lost, with: 0)
        if lost > 0 {
          state.events.append(
            .warning("\(lost) events were lost because nothing read them. `ferry history` has the transfers.")
          )
        }
        state.isBeingRead = true
        return exchange(&state.events, with: [])
      }
      defer { state.update { $0.isBeingRead = false } }
      if events.isEmpty { return }
      try await handle(events)
    }
  }

  func waitUntilRead() async throws { try await state.wait { $0.events.isEmpty && !$0.isBeingRead } }

  /// Hands every event to `report` while `body` runs, and the last ones after it, even in a cancelled task.
  func reading<Result>(
    with report: @escaping @Sendable ([Event]) -> Void, during body: () async throws -> Result
  )
    async throws -> Result
  {
    let reader = Task<Void, any Error> { try await onBlockingThreads { try await read(report) } }
    let outcome: Swift.Result<Result, any Error>
    do { outcome = .success(try await body()) } catch { outcome = .failure(error) }
    state.update { $0.isClosed = true }
    try await reader.value
    return try outcome.get()
  }
}
