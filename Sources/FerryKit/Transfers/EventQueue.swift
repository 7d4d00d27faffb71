import FerryHome
import NearbyPlatform

/// A bounded queue of the events that one reader of an `EventFeed` has not handled yet.
///
/// Adding never blocks. If the reader falls behind, progress events are discarded first. If other events must
/// be discarded too, the reader gets a warning with their number.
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

  /// Passes the waiting events to `handle` in batches. Returns when the queue is closed and empty.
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

  /// Passes the queue's events to `report` while `body` runs, and then closes the queue. The remaining events
  /// are delivered even if the task was cancelled.
  func reading<Result>(
    with report: @escaping @Sendable ([Event]) -> Void, during body: () async throws -> Result
  )
    async throws -> Result
  {
    let reader = Task<Void, any Error> { try await onBlockingThreads { try await read(report) } }
    let outcome: Swift.Result<Result, any Error>
    do {
      outcome = .success(try await body())
    } catch {
      outcome = .failure(error)
    }
    state.update { $0.isClosed = true }
    try await reader.value
    return try outcome.get()
  }
}
