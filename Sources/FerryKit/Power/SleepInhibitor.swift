import FerryHome
import NearbyPlatform
import NearbyPlatformBus

/// Keeps the machine from going to sleep when idle while bytes flow, by holding an inhibitor lock of logind.
///
/// `Service` passes it the events of its transfers. It starts no task and loads nothing until bytes have flowed
/// for `delay`, so short transfers cost nothing. Without logind it does nothing, and reports nothing.
final class SleepInhibitor: Sendable {
  private struct State {
    var flowBegan: ContinuousClock.Instant?
    var lastFlow: ContinuousClock.Instant = .now
    var isInhibiting: Bool = false
  }

  private static let delay: Duration = .seconds(3)
  /// The longest gap in the flow that still counts towards `delay`.
  private static let longestGap: Duration = .seconds(2)
  /// How long the lock outlasts the flow, so that it is kept through a reconnection and between items.
  private static let linger: Duration = .seconds(10)

  private let tasks: TaskQueue
  private let state = Locked(State())

  /// Creates an inhibitor whose lock is released, at the latest, when `tasks` is stopped.
  init(tasks: TaskQueue) { self.tasks = tasks }

  func note(_ event: Event) {
    switch event {
    case .progress(let status) where status.bytesPerSecond ?? 0 > 0: noteFlow()
    // Small files end before they have a rate.
    case .delivered, .received: noteFlow()
    default: break
    }
  }

  private func noteFlow() {
    let now: ContinuousClock.Instant = .now
    let isDue: Bool = state.withLock { state in
      let began: ContinuousClock.Instant =
        now - state.lastFlow > Self.longestGap ? now : state.flowBegan ?? now
      state.flowBegan = began
      state.lastFlow = now
      return now - began >= Self.delay && !exchange(&state.isInhibiting, with: true)
    }
    if isDue { tasks.add(inhibitWhileFlowing) }
  }

  @Sendable private func inhibitWhileFlowing() async {
    // The lock is the descriptor. It needs no connection to the bus, and ends with the process.
    let lock: Descriptor? = try? await Bus.run(Self.takeLock)
    defer { withExtendedLifetime(lock) {} }
    while let end = extendOrEnd(), (try? await Task.sleep(until: end)) != nil {}
  }

  /// Returns the time until which the lock is needed. Returns nil, and notes the end, if that has passed.
  private func extendOrEnd() -> ContinuousClock.Instant? {
    state.withLock { state in
      state.isInhibiting = state.lastFlow + Self.linger > .now
      return state.isInhibiting ? state.lastFlow + Self.linger : nil
    }
  }

  /// Asks logind for a lock that does not stop the lid from suspending the machine.
  ///
  /// Some desktops heed only a `sleep` lock. logind ignores that lock when the lid closes, but a desktop that
  /// has taken over the lid does not. There, and where polkit refuses `sleep`, the lock is only for `idle`.
  private static func takeLock(on bus: Bus) async throws -> Descriptor? {
    let logind: BusObject = bus.object(
      "/org/freedesktop/login1", of: "org.freedesktop.login1", as: "org.freedesktop.login1.Manager")
    func inhibit(_ what: String) async throws -> Descriptor? {
      try await logind.call(
        "Inhibit", .string(what), .string("Ferry"), .string("A transfer is running"), .string("block")
      ).first?.descriptor
    }
    let taken: String = try await logind.properties()["BlockInhibited"]?.text ?? ""
    if !taken.split(separator: ":").contains("handle-lid-switch"), let lock = try? await inhibit("idle:sleep")
    {
      return lock
    }
    return try await inhibit("idle")
  }
}
