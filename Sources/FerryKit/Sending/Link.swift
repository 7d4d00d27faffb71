import Nearby
import NearbyPlatform

/// One connection to one device, from the first dial until it breaks or falls idle. Deliveries share it.
final class Link: Sendable {
  private struct State {
    var users: Int = 0
    var outcome: Result<Dialer.Line, any Error>?
    var isOver: Bool = false
    var isLent: Bool = false
  }

  let dialer: Dialer
  private let state: Watched<State> = Watched(State())

  init(_ dialer: Dialer) { self.dialer = dialer }

  /// The line, if the device has answered already.
  var openLine: Dialer.Line? { try? state.value.outcome?.get() }

  /// False if the link is over, and a new one is needed. Each success needs its `leave`.
  func join() -> Bool {
    state.update { state in
      if !state.isOver { state.users += 1 }
      return !state.isOver
    }
  }

  func leave() { state.update { $0.users -= 1 } }

  func line() async throws -> Dialer.Line { try await state.first(\.outcome).get() }

  /// Runs `body` while no other delivery does, for protocols that take one transfer at a time.
  func alone<Result>(_ body: () async throws -> Result) async throws -> Result {
    try await state.claim { state in
      guard !state.isLent else { return false }
      state.isLent = true
      return true
    }
    defer { state.update { $0.isLent = false } }
    return try await body()
  }

  /// Lets no further delivery join.
  func retire() { state.update { $0.isOver = true } }

  /// Dials, and keeps the line for as long as it works and is wanted.
  func run(retryingWithin ceiling: Duration, onConnect: @escaping @Sendable (Dialer.Line) async -> Void) async
  {
    try? await race(waitUntilIdle) {
      do {
        let line: Dialer.Line = try await self.dialer.connect(retryingWithin: ceiling)
        defer { line.close() }
        self.state.update { $0.outcome = .success(line) }
        await onConnect(line)
        guard case .native(let call) = line else { return try await self.state.wait(until: \.isOver) }
        await call.waitUntilOver()
        self.retire()
        // A receipt may have arrived just before the other side left, and not have been read yet.
        try await self.state.wait { $0.users == 0 }
      } catch {
        self.state.update { ($0.outcome, $0.isOver) = ($0.outcome ?? .failure(error), true) }
      }
    }
    retire()
  }

  @Sendable private func waitUntilIdle() async throws {
    while true {
      try await state.wait { $0.users == 0 }
      if openLine != nil {
        let wanted: Void? = try await within(KitLimits.linger) { try await self.state.wait { $0.users > 0 } }
        if wanted != nil { continue }
      }
      let isOver: Bool = state.update { state in
        if state.users == 0 { state.isOver = true }
        return state.users == 0
      }
      if isOver { return }
    }
  }
}
