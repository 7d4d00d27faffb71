import FerryHome
import FerryKit
import NearbyPlatform

/// Starts the service, restarts it when it stops, and keeps `scene` up to date with its state. `Application`
/// runs it, and the views read `scene` and send requests through `control`. All its mutable state is in
/// `Watched` values, so any thread may use it.
final class ServiceSupervisor: Sendable {
  /// The number of newest history records that are read after each change. The rest of the history is read
  /// again only if these records differ.
  private static let watchedRecords: Int = 25
  /// How long a service may take to start answering before the start counts as failed.
  private static let startTime: Duration = .seconds(30)
  /// How long to wait before restarting a service that stopped. Meanwhile systemd or the user may restart it,
  /// or the desktop session may finish logging out.
  private static let restartDelay: Duration = .seconds(1)
  private static let restartsPerMinute: Int = 4

  let scene = Watched<Scene>(Scene())
  /// Whether the main window is open. While it is, the service counts as attended, which makes this device
  /// visible to everyone unless the user chose another visibility.
  let isWindowOpen = Watched<Bool>(false)
  let flags: [String: SettingValue]
  private let opened = Watched<Home?>(nil)

  init(flags: [String: SettingValue]) { self.flags = flags }

  /// The home. Reading it waits until `run` has opened the home.
  var home: Home { get async throws { try await opened.first { @Sendable in $0 } } }
  var control: ControlClient { get async throws { ControlClient(try await home) } }

  /// Clears the failure that the window shows, which makes `run` try again to start the service.
  func tryAgain() { scene.update { $0.failure = nil } }

  /// Keeps the service running and the scene current until the task is cancelled. `notify` is called with
  /// each of the service's notices.
  func run(notify: @escaping @Sendable (Notice) async -> Void) async throws {
    try await retryAfterFailure {
      let home = try await Home(Configuration(flags: flags).settings)
      opened.set(home)
      let watch = OverviewWatch(home)
      try await race(
        { try await watch.run(notify: notify) }, { await self.updateScene(watch, of: home) },
        { try await self.reportAttendance(home) },
        { try await self.retryAfterFailure { try await self.supervise(home) } })
    }
  }

  /// Stops the running commands that receive or send from the queue. Their unfinished transfers resume at the
  /// next start.
  func stopService() {
    for service in scene.value.overviews.compactMap(\.service)
    where service.inbox != nil || service.outbox != nil {
      ServiceLauncher.stop(service.process)
    }
  }

  /// Runs `work` repeatedly. A failure is shown in the scene, and the next run waits until the user asks to
  /// try again or a service is started from elsewhere.
  private func retryAfterFailure(_ work: () async throws -> Void) async throws {
    while true {
      do {
        try await work()
      } catch {
        try Task.checkCancellation()
        scene.update { $0.failure = FerryError(error).message }
      }
      try await scene.wait { $0.failure == nil || $0.isServed }
      tryAgain()
    }
  }

  /// Reports to the service that a user is present, for as long as the main window is open.
  private func reportAttendance(_ home: Home) async throws {
    while true {
      try await isWindowOpen.wait { $0 }
      try await race(ControlClient(home).attend) { try await self.isWindowOpen.wait { !$0 } }
    }
  }

  /// Copies the overviews and the history into `scene` after each change, until the task is cancelled.
  private func updateScene(_ watch: OverviewWatch, of home: Home) async {
    defer { scene.update { $0.overviews = [] } }
    var newest: [HistoryRecord] = []
    for await overviews in watch.overviews.values {
      var history: [HistoryEntry]?
      if let current = try? await home.store.history(limit: Self.watchedRecords), current != newest,
        let all = try? await home.store.history(limit: HomeLimits.historyRecords)
      {
        newest = current
        history = HistoryEntry.all(of: all)
      }
      scene.update { scene in
        scene.overviews = overviews.values.sorted { $0.service?.process ?? 0 < $1.service?.process ?? 0 }
        scene.history = history ?? scene.history
      }
    }
  }

  /// Starts the service whenever it is not running. Throws if it fails to start, or stops too often in a
  /// minute.
  private func supervise(_ home: Home) async throws {
    let launcher = ServiceLauncher(settings: home.settings)
    var stops: [ContinuousClock.Instant] = []
    while stops.count <= Self.restartsPerMinute {
      let running: [ServiceStatus] = try await ControlClient(home).services()
      let started: Void? = try await within(Self.startTime) {
        try await race(
          { try await self.scene.wait(until: \.isServed) }, { try await launcher.start(beside: running) })
      }
      guard started != nil else { throw FerryError(.failed, "the service does not answer.") }
      try await scene.wait { !$0.isServed }
      scene.update { $0.stopCount += 1 }
      stops = stops.filter { .now - $0 < .seconds(60) } + [.now]
      try await Task.sleep(for: Self.restartDelay)
    }
    throw FerryError(.failed, "the service keeps stopping. \(launcher.log) may say why.")
  }
}
